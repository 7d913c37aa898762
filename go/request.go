//go:build linux && cgo

package moorage

import (
	"context"
	"iter"
)

// arguments holds pointers, so that each keeps its declared type.
type arguments map[string]any

// A request is what a generated method asks of the core.
type request struct {
	on        target
	operation string
	arguments arguments
	options   any // a pointer to a struct, which may be nil
	each      any // a function that takes what the operation yields
}

// run makes the call, and decodes its result into out unless that is nil.
func (r request) run(ctx context.Context, out any) error {
	if err := r.on.base().check(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return contextError(ctx)
	}
	return r.send(ctx, out)
}

func (r request) send(ctx context.Context, out any) error {
	c := newCall(ctx, r.on.base().client)
	defer c.release()
	body, err := encodeRequest(c, r)
	if err != nil {
		return err
	}
	if err := c.client.native.submit(c.id, r.operation, body); err != nil {
		return err
	}
	return c.wait(out)
}

func result[T any](ctx context.Context, r request) (*T, error) {
	out := new(T)
	if err := r.run(ctx, out); err != nil {
		return nil, err
	}
	return out, nil
}

func stream[T any](ctx context.Context, r request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		r, wanted := r, true
		r.each = func(item T) {
			if wanted = yield(item, nil); !wanted {
				cancel()
			}
		}
		if err := r.run(ctx, nil); err != nil && wanted {
			yield(*new(T), err)
		}
	}
}
