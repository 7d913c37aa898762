//go:build linux && cgo

package moorage_test

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	moorage "moorage.example/moorage/go"
)

func TestAnIteratorStartsAfreshAndEndsWithItsLoop(t *testing.T) {
	session := newSession(t)
	events := session.Events(ctx, &moorage.EventsOptions{Follow: true})
	for range 2 {
		for event, err := range events {
			expectEqual(t, must(event, err).Seq, 1)
			break
		}
	}
}

func TestCancellingNeverCutsAListShortInSilence(t *testing.T) {
	session := newSession(t)
	cancelled, cancel := context.WithCancel(ctx)
	defer cancel()
	var errs []error
	for _, err := range session.Events(cancelled, nil) {
		errs = append(errs, err)
		cancel()
	}
	expectEqual(t, len(errs), 2)
	expectError(t, errs[1], "cancel", context.Canceled)
}

func TestEventsAndResultsSurviveJSON(t *testing.T) {
	turn := must(newSession(t).Prompt(ctx, "say é; tool A; plan a,b; sleep 20", nil))
	result := must(turn.Result(ctx, &moorage.ResultOptions{OnEvent: func(event moorage.Event) {
		expectSurvivesJSON(t, event)
	}}))
	expectEqual(t, result.Duration > 0, true)
	expectSurvivesJSON(t, *result)
}

func expectSurvivesJSON[T any](t *testing.T, value T) {
	var again T
	expectEqual(t, json.Unmarshal(must(json.Marshal(value)), &again), nil)
	if !reflect.DeepEqual(again, value) {
		t.Errorf("%+v came back as %+v", value, again)
	}
}

func TestAnEventPrintsAsTheCommandPrintsIt(t *testing.T) {
	event := moorage.Event{
		Seq: 7, Session: "s", From: moorage.SourceAgent, Message: json.RawMessage(`{"a":1.0}`),
		Time: time.Date(2026, 1, 2, 3, 4, 5, 6e8, time.UTC),
	}
	expectEqual(t, string(must(json.Marshal(event))), `{"seq":7,"session":"s","turn":null,`+
		`"time":"2026-01-02T03:04:05.600Z","from":"agent","message":{"a":1.0}}`)
}

// One operation is one stored event, read back.
func BenchmarkEvents(b *testing.B) {
	session := newSession(b)
	must(must(session.Prompt(ctx, fmt.Sprint("burst ", b.N), nil)).Result(ctx, nil))
	b.ReportAllocs()
	b.ResetTimer()
	count := 0
	for event, err := range session.Events(ctx, nil) {
		if must(event, err).Type == moorage.EventTypeText {
			count++
		}
	}
	b.StopTimer()
	expectEqual(b, count, b.N)
}
