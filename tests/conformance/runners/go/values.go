package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"time"

	"moorage.example/moorage/examples/go/provider/folders"
	"moorage.example/moorage/examples/go/store/maps"
	moorage "moorage.example/moorage/go"
)

type mark struct {
	Kind       string `json:"$"`
	Type, Name string
	Value      json.RawMessage
}

func echo(_ context.Context, request moorage.ToolRequest) (string, error) {
	if bytes.Contains(request.Arguments, []byte("fail")) {
		return "", errors.New("told to fail")
	}
	return string(request.Arguments), nil
}

type outageNoter string

func (folder outageNoter) Restart(_ context.Context, outage moorage.Outage) error {
	return os.WriteFile(string(folder)+"/restarted", []byte(outage.URL), 0o600)
}

func parse[T any](data json.RawMessage) (value T) {
	check(json.Unmarshal(data, &value))
	return value
}

func (c *call) fill(v reflect.Value, data json.RawMessage) {
	switch data[0] {
	case '{':
		c.fillMarked(v, parse[mark](data))
	case '[':
		for _, item := range parse[[]json.RawMessage](data) {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			c.fill(v.Index(v.Len()-1), item)
		}
	default:
		check(json.Unmarshal(data, v.Addr().Interface()))
	}
}

func (c *call) fillMarked(v reflect.Value, m mark) {
	switch m.Kind {
	case "bytes":
		data, err := hex.DecodeString(parse[string](m.Value))
		check(err)
		v.SetBytes(data)
	case "seconds":
		v.SetInt(int64(seconds(parse[float64](m.Value))))
	case "struct":
		c.fillStruct(v, parse[map[string]json.RawMessage](m.Value))
	case "callback":
		v.Set(reflect.MakeFunc(v.Type(), func(in []reflect.Value) (out []reflect.Value) {
			c.report(map[string]any{"callback": m.Name, "value": describe(in[0])})
			if v.Type().NumOut() == 1 {
				out = append(out, reflect.New(v.Type().Out(0)).Elem())
				c.fill(out[0], m.Value)
			}
			return out
		}))
	case "plugin":
		examples := map[string]any{
			"Provider":    folders.Provider{Root: parse[string](m.Value)},
			"StoreDriver": maps.New(),
			"RestartHook": outageNoter(parse[string](m.Value)),
			"Tool":        moorage.ToolFunc(echo),
		}
		v.Set(reflect.ValueOf(examples[m.Type]))
	default:
		check(json.Unmarshal(m.Value, v.Addr().Interface()))
	}
}

func (c *call) fillStruct(v reflect.Value, members map[string]json.RawMessage) {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	for name, data := range members {
		field := v.FieldByNameFunc(func(ours string) bool { return sameName(ours, name) })
		if field.IsValid() {
			c.fill(field, data)
		} else if bytes.Contains(data, []byte(`"callback"`)) {
			v.FieldByName("Stdout").Set(reflect.ValueOf(writer{c, name, moorage.StreamStdout}))
			v.FieldByName("Stderr").Set(reflect.ValueOf(writer{c, name, moorage.StreamStderr}))
		} else {
			panic("no field " + name)
		}
	}
}

// A writer is what Go has in place of a callback that takes Output.
type writer struct {
	call     *call
	callback string
	stream   moorage.Stream
}

func (w writer) Write(data []byte) (int, error) {
	output := reflect.ValueOf(moorage.Output{Stream: w.stream, Data: data})
	w.call.report(map[string]any{"callback": w.callback, "value": describe(output)})
	return len(data), nil
}

func describe(v reflect.Value) any {
	switch value := v.Interface().(type) {
	case []byte:
		return map[string]string{"$": "bytes", "value": hex.EncodeToString(value)}
	case time.Duration:
		return value.Seconds()
	case time.Time, json.RawMessage:
		return value
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return describe(v.Elem())
		}
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = describe(v.Index(i))
		}
		return items
	case reflect.Struct:
		members := map[string]any{}
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				members[field.Name] = describe(v.Field(i))
			}
		}
		return members
	}
	return v.Interface()
}
