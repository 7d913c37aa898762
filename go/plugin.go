//go:build linux && cgo

package moorage

import (
	"fmt"
	"reflect"
	"strings"
)

// addPlugin returns the table that stands for a plug-in in the core.
func (c *Client) addPlugin(plugin reflect.Value) map[string]any {
	id, methods := c.lastID.Add(1), methodsOf(plugin.Type(), plugin.Interface())
	c.plugins.Store(id, methods)
	table := map[string]any{"self": id}
	for name := range methods {
		table[name] = true
	}
	return table
}

func (c *Client) servePlugin(m *message) {
	// This also fails the method if it ends its goroutine, as testing.T.Fatal does.
	defer c.native.release(m)
	body, err := c.invoke(m)
	if err != nil {
		failure := asError(err, ErrPlugin)
		failure.Message, failure.Stderr = presentable(failure.Message), presentable(failure.Stderr)
		body, _ = encodeReply("error", reflect.ValueOf(failure)) // its text has been made valid
	}
	c.native.reply(m, body)
}

// invoke calls a method that takes a context and perhaps a value, and returns perhaps a value and
// an error.
func (c *Client) invoke(m *message) (body payload, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the plug-in's %s panicked: %v", m.name, cause)
		}
	}()
	methods, _ := c.plugins.Load(m.id)
	method := reflect.ValueOf(methods.(map[string]any)[m.name])
	ctx := c.unclosed
	if ctx.Err() != nil { // the method is part of cleaning up
		ctx = c.life
	}
	in := []reflect.Value{reflect.ValueOf(ctx)}
	if method.Type().NumIn() == 2 {
		in = append(in, reflect.New(method.Type().In(1)).Elem())
		if err := c.decode(m.payload, in[1]); err != nil {
			return body, err
		}
	}
	out := method.Call(in)
	if failure := out[len(out)-1]; !failure.IsNil() {
		return body, asError(failure.Interface().(error), ErrPlugin)
	}
	if body, err = encodeReply("result", out[0]); err != nil {
		problem := asError(err, ErrPlugin).Message
		return body, fail(ErrPlugin, "the result of the plug-in's %s: %s", m.name, problem)
	}
	return body, nil
}

// presentable keeps an error that quotes binary output from being refused itself.
func presentable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}
