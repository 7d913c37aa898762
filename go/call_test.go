//go:build linux && cgo

package moorage_test

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	moorage "moorage.example/moorage/go"
)

func TestContextEndsACall(t *testing.T) {
	sandbox := newSandbox(t)
	timed, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, err := sandbox.Exec(timed, sh("sleep 600"), nil)
	expectError(t, err, "deadline", moorage.ErrDeadline, context.DeadlineExceeded)
	expectEqual(t, errors.Is(err, context.Canceled), false)

	cancelled, stop := context.WithCancelCause(ctx)
	time.AfterFunc(50*time.Millisecond, func() { stop(errors.New("the user left")) })
	for range 2 { // during the call, then before it
		_, err = sandbox.Exec(cancelled, sh("sleep 600"), nil)
		expectError(t, err, "the user left", moorage.ErrCancelled, context.Canceled)
	}
}

func TestInvalidUTF8IsRefused(t *testing.T) {
	sandbox := newSandbox(t)
	_, err := sandbox.Exec(ctx, []string{"echo", "\xff"}, nil)
	expectError(t, err, "moorage: argv: item 1: must be valid UTF-8", moorage.ErrInvalid)
	_, err = sandbox.Exec(ctx, sh(":"), &moorage.ExecOptions{Env: map[string]string{"A": "\xff"}})
	expectError(t, err, "env: A: must be valid UTF-8", moorage.ErrInvalid)

	const text = "\uFFFD <é> \u2028 😀 \\ \""
	result := must(sandbox.Exec(ctx, []string{"printf", "%s", text}, nil))
	expectEqual(t, string(result.Stdout), text)
}

func TestHandlesThatCannotBeUsed(t *testing.T) {
	session := newSession(t)
	expectEqual(t, errors.Join(session.Close(), session.Close()), nil)
	_, err := session.Turn("t1").Peek(ctx)
	expectError(t, err, "closed", moorage.ErrClosed)

	expectError(t, (&moorage.Sandbox{ID: "local/a"}).Destroy(ctx), "client", moorage.ErrInvalid)
	expectEqual(t, new(moorage.Client).Close(), nil)
}

func TestClosingAClientRacesWithCalls(t *testing.T) {
	open(t, moorage.ClientOptions{}).Close() // starts Go's poller, which keeps its descriptors
	descriptors, goroutines := countIn("fd"), runtime.NumGoroutine()
	for range 20 {
		client := open(t, moorage.ClientOptions{})
		var callers sync.WaitGroup
		for range 8 {
			callers.Add(1)
			go func() {
				defer callers.Done()
				var err error = moorage.ErrNotFound
				for errors.Is(err, moorage.ErrNotFound) {
					_, err = client.Sandbox(ctx, "local/none")
				}
				if !errors.Is(err, moorage.ErrClosed) && !errors.Is(err, moorage.ErrCancelled) {
					t.Error(err)
				}
			}()
		}
		time.Sleep(time.Millisecond)
		expectEqual(t, client.Close(), nil)
		callers.Wait()
	}
	eventually(t, func() bool {
		return countIn("fd") <= descriptors && runtime.NumGoroutine() <= goroutines
	})
}

func TestThousandWaitingCallsHoldNoThreads(t *testing.T) {
	const calls = 1000
	session := newSession(t)
	turn := must(session.Prompt(ctx, "say a; hang", nil))
	before := countIn("task")

	var waiting sync.WaitGroup
	waiting.Add(calls)
	statuses := make(chan moorage.TurnStatus)
	for range calls {
		go func() {
			statuses <- must(turn.Result(ctx, &moorage.ResultOptions{OnEvent: func(event moorage.Event) {
				if event.Text == "a" {
					waiting.Done()
				}
			}})).Status
		}()
	}
	waiting.Wait()
	after := countIn("task")
	t.Logf("%d threads before, %d with %d calls in flight", before, after, calls)
	if after > before+runtime.GOMAXPROCS(0)+16 {
		t.Error("the threads grew with the calls")
	}
	must(session.Cancel(ctx, nil))
	for range calls {
		expectEqual(t, <-statuses, moorage.TurnStatusCancelled)
	}
}

func TestCallbacksMayCallTheLibrary(t *testing.T) {
	session := newSession(t)
	result := must(must(session.Prompt(ctx, "ask A", nil)).Result(ctx, &moorage.ResultOptions{
		OnRequest: func(moorage.Request) moorage.Decision {
			expectEqual(t, must(session.Describe(ctx)).Status, moorage.SessionStatusWaiting)
			return moorage.DecisionDeny
		},
	}))
	expectEqual(t, result.Text, "[no]")
}

func TestPanicInACallbackReachesTheCaller(t *testing.T) {
	turn := must(newSession(t).Prompt(ctx, "hang", nil))
	defer func() {
		expectEqual(t, recover(), "ouch")
		expectEqual(t, must(turn.Peek(ctx)).Status, moorage.TurnStatusRunning)
	}()
	turn.Result(ctx, &moorage.ResultOptions{OnEvent: func(moorage.Event) { panic("ouch") }})
}

func TestTheProgramIsItsOwnKeeperInBubblewrap(t *testing.T) {
	sandbox := sandboxOf(t, open(t, moorage.ClientOptions{}), "bubblewrap")
	expectEqual(t, must(sandbox.Exec(ctx, sh("exit 7"), nil)).ExitCode, 7)
}

func TestErrnoMatchesTheStandardErrors(t *testing.T) {
	_, err := newSandbox(t).ReadFile(ctx, "nope", nil)
	expectError(t, err, "nope", moorage.ErrNotFound, syscall.ENOENT, fs.ErrNotExist)
	expectEqual(t, errors.Is(err, syscall.EISDIR), false)
}
