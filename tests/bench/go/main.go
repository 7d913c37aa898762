// A burst of events, as objects in Go.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	moorage "moorage.example/moorage/go"
)

func main() {
	if err := burst(context.Background(), os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func cpuTime() time.Duration {
	var used syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func burst(ctx context.Context, count string) error {
	client, err := moorage.Open(ctx, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	mounts := []moorage.Mount{{Host: os.Getenv("AGENT"), Path: "/agent"}}
	sandbox, err := client.CreateSandbox(ctx, &moorage.SandboxOptions{Mounts: mounts})
	if err != nil {
		return err
	}
	defer sandbox.Destroy(ctx)
	session, err := sandbox.CreateSession(ctx, &moorage.SessionOptions{AgentCommand: "exec /agent"})
	if err != nil {
		return err
	}

	cpu, wall, seen := cpuTime(), time.Now(), 0
	turn, err := session.Prompt(ctx, "burst "+count, nil)
	if err != nil {
		return err
	}
	for event, err := range turn.Events(ctx, nil) {
		if err != nil {
			return err
		}
		if index, _, isText := strings.Cut(event.Text, " "); isText {
			if number, _ := strconv.Atoi(index); number != seen {
				return fmt.Errorf("event %d is missing", seen)
			}
			seen++
		}
	}
	fmt.Println("cpu", (cpuTime()-cpu).Seconds()/float64(seen))
	fmt.Println("wall", time.Since(wall).Seconds()/float64(seen))
	fmt.Println("count", seen)
	return nil
}
