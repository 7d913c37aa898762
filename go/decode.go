//go:build linux && cgo

package moorage

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"reflect"
	"strings"
	"sync"
	"time"
)

var (
	bytesType    = reflect.TypeFor[[]byte]()
	durationType = reflect.TypeFor[time.Duration]()
	handleType   = reflect.TypeFor[handle]()
	rawType      = reflect.TypeFor[json.RawMessage]()
	readerType   = reflect.TypeFor[io.Reader]()
	timeType     = reflect.TypeFor[time.Time]()
	writerType   = reflect.TypeFor[io.Writer]()
)

// A decoder leaves all that it can to encoding/json, and goes inside a value only to reach bytes,
// seconds and handles. Nothing that it returns points into its input.
type decoder struct {
	client *Client // nil for JSON that stands alone
	bytes  []byte
}

func (c *Client) decode(p payload, v reflect.Value) error {
	return decoder{c, p.bytes}.value(p.json, v)
}

func unmarshal(data []byte, pointer any) error {
	return decoder{}.value(data, reflect.ValueOf(pointer).Elem())
}

var plainTypes sync.Map // of bool, by reflect.Type

func isPlain(t reflect.Type) bool {
	plain, ok := plainTypes.Load(t)
	if !ok {
		plain = !holdsSpecial(t, map[reflect.Type]bool{})
		plainTypes.Store(t, plain)
	}
	return plain.(bool)
}

func holdsSpecial(t reflect.Type, seen map[reflect.Type]bool) bool {
	if t == bytesType || t == durationType || t == handleType {
		return true
	}
	if t == timeType || seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return holdsSpecial(t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			if holdsSpecial(t.Field(i).Type, seen) {
				return true
			}
		}
	}
	return false
}

func (d decoder) value(data []byte, v reflect.Value) error {
	switch t := v.Type(); {
	case isPlain(t), t == bytesType && d.client == nil:
		return json.Unmarshal(data, v.Addr().Interface())
	case string(data) == "null":
		return nil
	case t == bytesType:
		var span [2]int
		err := json.Unmarshal(data, &span)
		v.SetBytes(bytes.Clone(d.bytes[span[0]:][:span[1]]))
		return err
	case t == durationType:
		var seconds float64
		err := json.Unmarshal(data, &seconds)
		v.SetInt(int64(math.Round(seconds * float64(time.Second))))
		return err
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return d.value(data, v.Elem())
	case t.Kind() == reflect.Slice:
		return d.list(data, v)
	}
	return d.object(data, v)
}

func (d decoder) list(data []byte, v reflect.Value) error {
	var items []json.RawMessage
	if err := json.Unmarshal(data, &items); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.value(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) object(data []byte, v reflect.Value) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	if made, ok := v.Addr().Interface().(target); ok {
		made.base().client = d.client
	}
	for i := range v.NumField() {
		name, _, _ := strings.Cut(v.Type().Field(i).Tag.Get("json"), ",")
		if member, ok := members[name]; ok && name != "" {
			if err := d.value(member, v.Field(i)); err != nil {
				return err
			}
		}
	}
	return nil
}
