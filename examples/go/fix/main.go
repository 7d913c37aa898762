// Fix has an agent work on a copy of the current folder, and prints the patch. Kill it and run
// it again: the key and the two ids lead back to the same sandbox, session and turn.
//
//	fix [COMMAND OF AN ACP AGENT] >fix.patch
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
	flag.Parse()
	if err := fix(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func fix(ctx context.Context, agent string) error {
	client, err := moorage.Open(ctx, nil)
	if err != nil {
		return err
	}
	defer client.Close()

	sandbox, err := client.CreateSandbox(ctx, &moorage.SandboxOptions{
		Copy: ".", Key: "fix-42",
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
	turn, err := session.Prompt(ctx, "Fix the failing test", &moorage.PromptOptions{TurnID: "t1"})
	if err != nil {
		return err
	}
	result, err := turn.Result(ctx, &moorage.ResultOptions{
		OnEvent: func(event moorage.Event) { fmt.Fprint(os.Stderr, event.Text) },
	})
	if err != nil {
		return err
	}
	if result.Error != nil {
		return result.Error
	}

	diff, err := sandbox.Diff(ctx, nil)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(diff.Patch)
	return err
}
