// The conformance runner for Go. tests/conformance/README.md has its protocol.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	moorage "moorage.example/moorage/go"
)

type call struct {
	ID, On, Cancel int
	Method, Gives  string
	Arguments      []json.RawMessage
	Options        map[string]json.RawMessage
	Deadline       *float64
	Delay          float64
	Take           int
}

var (
	handles sync.Map
	output  sync.Mutex
)

func main() {
	cancels := map[int]context.CancelFunc{}
	for requests := json.NewDecoder(os.Stdin); ; {
		c := new(call)
		if err := requests.Decode(c); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if c.Cancel != 0 {
			cancels[c.Cancel]()
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		cancels[c.ID] = cancel
		go c.run(ctx)
	}
}

func (c *call) send(message map[string]any) {
	message["id"] = c.ID
	output.Lock()
	defer output.Unlock()
	check(json.NewEncoder(os.Stdout).Encode(message))
}

func (c *call) report(message map[string]any) {
	c.send(message)
	time.Sleep(seconds(c.Delay))
}

func (c *call) run(ctx context.Context) {
	defer func() {
		if cause := recover(); cause != nil {
			c.send(map[string]any{"broken": fmt.Sprint(cause)})
		}
	}()
	if c.Deadline != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, seconds(*c.Deadline))
		defer cancel()
	}
	result, err := c.finish(c.invoke(ctx))
	var failure *moorage.Error
	if errors.As(err, &failure) {
		c.send(map[string]any{"error": failure})
		return
	}
	check(err)
	c.send(map[string]any{"result": result})
}

func (c *call) function() reflect.Value {
	if c.On == 0 {
		return reflect.ValueOf(moorage.Open)
	}
	handle, _ := handles.Load(c.On)
	receiver := reflect.ValueOf(handle)
	for i := range receiver.NumMethod() {
		if sameName(receiver.Type().Method(i).Name, c.Method) {
			return receiver.Method(i)
		}
	}
	panic("no method " + c.Method)
}

func (c *call) invoke(ctx context.Context) []reflect.Value {
	function, given := c.function(), c.Arguments
	in := make([]reflect.Value, function.Type().NumIn())
	for i := range in {
		in[i] = reflect.New(function.Type().In(i)).Elem()
		switch {
		case in[i].Type() == reflect.TypeFor[context.Context]():
			in[i].Set(reflect.ValueOf(ctx))
		case len(given) > 0:
			c.fill(in[i], given[0])
			given = given[1:]
		case len(c.Options) > 0:
			c.fillStruct(in[i], c.Options)
		}
	}
	return function.Call(in)
}

func (c *call) finish(out []reflect.Value) (any, error) {
	if err, failed := out[len(out)-1].Interface().(error); failed {
		return nil, err
	}
	switch c.Gives {
	case "nothing":
		return nil, nil
	case "items":
		return nil, c.iterate(out[0])
	case "handle":
		handles.Store(c.ID, out[0].Interface())
	}
	return describe(out[0]), nil
}

func (c *call) iterate(items reflect.Value) error {
	taken := 0
	for item, err := range items.Seq2() {
		if !err.IsNil() {
			return err.Interface().(error)
		}
		c.report(map[string]any{"item": describe(item)})
		if taken++; taken == c.Take {
			break
		}
	}
	return nil
}

func sameName(ours, described string) bool {
	return strings.EqualFold(ours, strings.ReplaceAll(described, "_", ""))
}

func seconds(count float64) time.Duration {
	return time.Duration(count * float64(time.Second))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
