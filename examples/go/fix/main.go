// Fix has an agent work on a copy of the current folder, and prints its reply and its patch.
// Kill it and run it again: it joins the same turn.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	moorage "moorage.example/moorage/go"
)

func main() {
	agent := flag.String("agent-command", "", "shell text that starts an ACP agent, in place of Claude")
	prompt := flag.String("prompt", "Fix the failing test", "what to ask for")
	flag.Parse()
	if err := fix(context.Background(), *agent, *prompt); err != nil {
		log.Fatal(err)
	}
}

func fix(ctx context.Context, agent, prompt string) error {
	client, err := moorage.Open(ctx, nil)
	if err != nil {
		return err
	}
	defer client.Close()

	sandbox, err := client.CreateSandbox(ctx, &moorage.SandboxOptions{
		Copy: ".", Key: "fix-42", Network: moorage.NetworkHost,
	})
	if err != nil {
		return err
	}
	session, err := sandbox.CreateSession(ctx, &moorage.SessionOptions{
		ID: "fix-42", AgentCommand: agent, Permissions: moorage.PermissionsAllow,
	})
	if err != nil {
		return err
	}
	turn, err := session.Prompt(ctx, prompt, &moorage.PromptOptions{TurnID: "t1"})
	if err != nil {
		return err
	}
	result, err := turn.Result(ctx, &moorage.ResultOptions{
		OnEvent: func(event moorage.Event) { fmt.Print(event.Text) },
	})
	if err != nil {
		return err
	}
	fmt.Printf("\n%s\n", result.Status)
	if result.Error != nil {
		return result.Error
	}

	diff, err := sandbox.Diff(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := os.Stdout.Write(diff.Patch); err != nil {
		return err
	}
	if err := session.Delete(ctx); err != nil {
		return err
	}
	return sandbox.Destroy(ctx)
}
