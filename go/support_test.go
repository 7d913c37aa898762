//go:build linux && cgo

package moorage_test

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	moorage "moorage.example/moorage/go"
)

// What all languages share is in tests/conformance. These tests are of what is particular to Go.

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, options moorage.ClientOptions) *moorage.Client {
	t.Setenv("MOORAGE_STORE", "memory:")
	options.Home = t.TempDir()
	client := must(moorage.Open(ctx, &options))
	t.Cleanup(func() { client.Close() })
	return client
}

func sandboxOf(t testing.TB, client *moorage.Client, provider string) *moorage.Sandbox {
	sandbox := must(client.CreateSandbox(ctx, &moorage.SandboxOptions{Provider: provider}))
	t.Cleanup(func() {
		if err := must(client.Sandbox(ctx, sandbox.ID)).Destroy(ctx); err != nil {
			t.Error(err)
		}
	})
	return sandbox
}

func newSandbox(t testing.TB) *moorage.Sandbox {
	return sandboxOf(t, open(t, moorage.ClientOptions{}), "local")
}

func newSession(t testing.TB) *moorage.Session {
	build := cmp.Or(os.Getenv("MOORAGE_BUILD"), "../build/dev")
	agent := must(filepath.Abs(filepath.Join(build, "scripted-agent")))
	return must(newSandbox(t).CreateSession(ctx, &moorage.SessionOptions{AgentCommand: agent}))
}

func sh(text string) []string {
	return []string{"sh", "-c", text}
}

func expectError(t *testing.T, err error, text string, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got %v, want %v", err, target)
		}
	}
	if !strings.Contains(err.Error(), text) {
		t.Fatalf("%q lacks %q", err, text)
	}
}

func expectEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("the condition never came true")
		}
	}
}

// countIn counts this process's threads ("task") or descriptors ("fd").
func countIn(folder string) int {
	return len(must(os.ReadDir("/proc/self/" + folder)))
}
