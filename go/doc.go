// Package moorage runs coding agents in sandboxes, and keeps their conversations alive when the
// program that started them dies.
//
//	client, err := moorage.Open(ctx, nil)
//	session, err := client.Attach(ctx, "fix-42", nil)
//	for event, err := range session.Events(ctx, nil) {
//	}
//
// Any number of goroutines may use a client and its handles. Options may be nil. A call ends when
// its context does, and holds no thread while it waits.
//
// Callbacks and writers run on the goroutine that made the call. Each method of a [Provider] or a
// [StoreDriver] runs on a goroutine of its own. All of them may call this package.
//
// An iterator makes its call each time a loop ranges over it, and leaving the loop cancels that
// call. An error is its last item.
//
// Moorage runs on Linux only, and cgo builds its C core along with this package.
package moorage
