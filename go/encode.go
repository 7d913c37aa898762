//go:build linux && cgo

package moorage

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The text is not quoted, because it may be a secret.
var errNotUTF8 = errors.New("must be valid UTF-8")

// An encoder writes the JSON of bindings/README.md. By itself, encoding/json would replace invalid
// UTF-8 without a word, and knows nothing of seconds or of bytes that travel beside the text.
type encoder struct {
	payload
	call     *call // takes the callbacks, streams and plug-ins among a request's values
	printing bool  // writes JSON that stands alone, with its zero values
}

func encodeRequest(c *call, r request) (payload, error) {
	e := encoder{call: c, payload: payload{json: []byte("{")}}
	if r.each != nil {
		c.callbacks["each"] = reflect.ValueOf(r.each)
	}
	if r.on != c.client {
		e.key("self")
		if err := e.object(reflect.ValueOf(r.on).Elem()); err != nil {
			return payload{}, asError(err, ErrInvalid)
		}
	}
	for name, pointer := range r.arguments {
		if err := e.member(name, reflect.ValueOf(pointer).Elem()); err != nil {
			return payload{}, err
		}
	}
	var err error
	if options := reflect.Indirect(reflect.ValueOf(r.options)); options.IsValid() {
		err = e.members(options)
	}
	e.put("}")
	return e.payload, err
}

func encodeReply(name string, v reflect.Value) (payload, error) {
	e := encoder{payload: payload{json: []byte("{")}}
	e.key(name)
	err := e.value(v)
	e.put("}")
	return e.payload, err
}

func marshal(pointer any) ([]byte, error) {
	e := encoder{printing: true}
	err := e.value(reflect.ValueOf(pointer))
	return e.json, err
}

func (e *encoder) put(text string) {
	e.json = append(e.json, text...)
}

func (e *encoder) separate() {
	if last := e.json[len(e.json)-1]; last != '{' && last != '[' {
		e.put(",")
	}
}

// key takes a name from the API description, which needs no escapes.
func (e *encoder) key(name string) {
	e.separate()
	e.put(`"` + name + `":`)
}

func (e *encoder) plain(value any) error {
	text, err := json.Marshal(value)
	e.json = append(e.json, text...)
	return err
}

func (e *encoder) text(text string) error {
	if !utf8.ValidString(text) {
		return errNotUTF8
	}
	return e.plain(text)
}

func (e *encoder) raw(text []byte) error {
	switch {
	case len(text) == 0:
		e.put("null")
	case !utf8.Valid(text):
		return errNotUTF8
	case !json.Valid(text):
		return errors.New("must be JSON")
	}
	e.json = append(e.json, text...)
	return nil
}

func (e *encoder) value(v reflect.Value) error {
	switch v.Type() {
	case durationType:
		return e.plain(time.Duration(v.Int()).Seconds())
	case timeType:
		return e.plain(v.Interface().(time.Time).UTC().Format("2006-01-02T15:04:05.000Z"))
	case rawType:
		return e.raw(v.Bytes())
	case bytesType:
		if e.printing {
			return e.plain(v.Bytes())
		}
		e.bytes = append(e.bytes, v.Bytes()...)
		return e.plain([]int{len(e.bytes) - v.Len(), v.Len()})
	}
	switch v.Kind() {
	case reflect.String:
		return e.text(v.String())
	case reflect.Slice:
		return e.list(v)
	case reflect.Map:
		return e.table(v.Interface().(map[string]string))
	case reflect.Struct:
		return e.object(v)
	case reflect.Pointer, reflect.Interface:
		return e.reference(v)
	}
	return e.plain(v.Interface())
}

func (e *encoder) reference(v reflect.Value) error {
	switch {
	case v.IsNil():
		return e.plain(nil)
	case v.Type() == readerType:
		fd, err := e.call.addReader(v.Interface().(io.Reader))
		e.put(strconv.Itoa(fd))
		return err
	case v.Kind() == reflect.Interface:
		return e.plain(e.call.client.addPlugin(v))
	}
	if given, ok := v.Interface().(target); ok && !e.printing {
		if err := given.base().check(); err != nil {
			return err
		}
	}
	return e.value(v.Elem())
}

func (e *encoder) list(v reflect.Value) error {
	e.put("[")
	for i := range v.Len() {
		e.separate()
		if err := e.value(v.Index(i)); err != nil {
			return explain("item "+strconv.Itoa(i), err)
		}
	}
	e.put("]")
	return nil
}

func (e *encoder) table(entries map[string]string) error {
	e.put("{")
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e.separate()
		if err := e.text(name); err != nil {
			return explain("a name", err)
		}
		e.put(":")
		if err := e.text(entries[name]); err != nil {
			return explain(name, err)
		}
	}
	e.put("}")
	return nil
}

func (e *encoder) object(v reflect.Value) error {
	e.put("{")
	err := e.members(v)
	e.put("}")
	return err
}

func (e *encoder) members(v reflect.Value) error {
	for i := range v.NumField() {
		tag, value := v.Type().Field(i).Tag, v.Field(i)
		name, optional := strings.CutSuffix(tag.Get("json"), ",omitempty")
		switch {
		case name == "":
		case value.IsZero() && e.printing && tag.Get("absent") == "null":
			e.key(name)
			e.put("null")
		case value.IsZero() && (optional || !e.printing):
		case value.Type() == writerType:
			callback := tag.Get("callback")
			if e.call.addWriter(callback, Stream(name), value.Interface().(io.Writer)) {
				e.key(callback)
				e.put("true")
			}
		default:
			if err := e.member(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *encoder) member(name string, v reflect.Value) error {
	e.key(name)
	if v.Kind() != reflect.Func {
		return explain(name, e.value(v))
	}
	e.call.callbacks[name] = v
	return e.plain(!v.IsNil())
}
