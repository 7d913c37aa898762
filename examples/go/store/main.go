// Store runs Moorage's store checks against the one in the package beside it.
package main

import (
	"context"
	"fmt"
	"log"

	"moorage.example/moorage/examples/go/store/maps"
	moorage "moorage.example/moorage/go"
)

func main() {
	ctx := context.Background()
	client, err := moorage.Open(ctx, &moorage.ClientOptions{StoreDriver: maps.New()})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for check, err := range client.CheckStore(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if !check.OK {
			log.Fatalf("%s: %s", check.Name, check.Detail)
		}
		fmt.Println("ok", check.Name)
	}
}
