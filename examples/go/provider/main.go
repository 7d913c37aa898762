// Provider runs Moorage's provider checks against the one in the package beside it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"moorage.example/moorage/examples/go/provider/folders"
	moorage "moorage.example/moorage/go"
)

func main() {
	if err := checkProvider(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func checkProvider(ctx context.Context) error {
	root, err := os.MkdirTemp("", "folders")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	client, err := moorage.Open(ctx, &moorage.ClientOptions{Store: "memory:"})
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.RegisterProvider(ctx, "folders", folders.Provider{Root: root}); err != nil {
		return err
	}

	var failures error
	for check, err := range client.CheckProvider(ctx, "folders", nil) {
		if err != nil {
			return err
		} else if check.OK {
			fmt.Println("ok", check.Name)
		} else {
			failures = errors.Join(failures, fmt.Errorf("%s: %s", check.Name, check.Detail))
		}
	}
	return failures
}
