// Moorage through Go. Usage: bench-go WORK SIZE
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	moorage "moorage.example/moorage/go"
)

var (
	ctx     = context.Background()
	sandbox *moorage.Sandbox
	session *moorage.Session
	began   time.Time // of the call that is being timed
	ended   time.Time // only where the call says so itself
)

var calls = map[string]func(){
	"exec":  func() { expect(must(sandbox.Exec(ctx, []string{"true"}, nil)).ExitCode, 0) },
	"write": func() { expect(sandbox.WriteFile(ctx, "small/0", []byte("hello"), nil), nil) },
	"read":  func() { expect(len(must(sandbox.ReadFile(ctx, "small/0", nil)).Data), 5) },
	"stat":  func() { expect(must(sandbox.Stat(ctx, "small/0", nil)).Size, 5) },
	"list": func() {
		count := 0
		for _, err := range sandbox.ListFiles(ctx, &moorage.ListFilesOptions{Path: "small"}) {
			expect(err, nil)
			count++
		}
		expect(count, 10)
	},
	"spawn": func() { spawnAndWait("true") },
	"notice": func() {
		spawnAndWait("sh", "sleeper")
		ended = time.Now()
		text := strings.TrimSpace(string(must(sandbox.ReadFile(ctx, "ended", nil)).Data))
		began = time.UnixMicro(int64(must(strconv.ParseFloat(text, 64)) * 1e6))
	},
	"code": func() { expect(must(sandbox.RunCode(ctx, "python", "1 + 1", nil)).Value, "2") },
	"turn": func() {
		expect(must(must(session.Prompt(ctx, "say hello", nil)).Result(ctx, nil)).Text, "hello")
	},
}

var bursts = map[string]string{"events": "burst", "tools": "tools"}

func main() {
	work, count := os.Args[1], must(strconv.Atoi(os.Args[2]))
	client := must(moorage.Open(ctx, nil))
	defer client.Close()
	if given := os.Getenv("SANDBOX"); given != "" {
		sandbox = must(client.Sandbox(ctx, given))
	} else {
		mounts := []moorage.Mount{{Host: os.Getenv("AGENT"), Path: "/opt/agent"}}
		sandbox = must(client.CreateSandbox(ctx, &moorage.SandboxOptions{Mounts: mounts}))
		defer sandbox.Destroy(ctx)
	}
	step, isBurst := bursts[work]
	if isBurst || work == "turn" {
		options := &moorage.SessionOptions{AgentCommand: "exec /opt/agent"}
		session = must(sandbox.CreateSession(ctx, options))
	}
	if isBurst {
		burst(step, count)
	} else {
		repeat(count, calls[work])
	}
}

func must[T any](value T, err error) T {
	expect(err, nil)
	return value
}

func expect[T comparable](actual, wanted T) {
	if actual != wanted {
		panic(fmt.Sprint("got ", actual, " in place of ", wanted))
	}
}

func spawnAndWait(argv ...string) {
	expect(must(must(sandbox.Spawn(ctx, argv, nil)).Wait(ctx)).ExitCode, 0)
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func report(count int, cpu time.Duration, wallEach float64) {
	fmt.Printf("count %d\ncpu %g\nwall %g\n", count, cpu.Seconds()/float64(count), wallEach)
}

// repeat reports the mean CPU time and the median wall time, after a tenth as many to warm up.
func repeat(count int, call func()) {
	for range count / 10 {
		call()
	}
	cpu, walls := cpuTime(), make([]float64, count)
	for i := range walls {
		began, ended = time.Now(), time.Time{}
		call()
		if ended.IsZero() {
			ended = time.Now()
		}
		walls[i] = ended.Sub(began).Seconds()
	}
	slices.Sort(walls)
	report(count, cpuTime()-cpu, walls[count/2])
}

func burst(step string, count int) {
	cpu, wall, seen := cpuTime(), time.Now(), 0
	for event, err := range must(session.Prompt(ctx, fmt.Sprint(step, " ", count), nil)).Events(ctx, nil) {
		expect(err, nil)
		if index, _, isText := strings.Cut(event.Text, " "); isText {
			expect(must(strconv.Atoi(index)), seen)
			seen++
		} else if event.ToolCall != nil {
			expect(must(strconv.Atoi(event.ToolCall.ID)), seen/2)
			seen++
		}
	}
	report(seen, cpuTime()-cpu, time.Since(wall).Seconds()/float64(seen))
}
