package policy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
)

// The table, the input and the answer cross between Go and Rego as their JSON would, but directly:
// going by way of text costs as much as the evaluation itself.

// field is a struct's field that has a JSON name.
type field struct {
	key   *ast.Term
	index []int
}

// structFields holds a []field for each struct type.
var structFields sync.Map

func fieldsOf(t reflect.Type) []field {
	if fields, ok := structFields.Load(t); ok {
		return fields.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, field{ast.StringTerm(name), f.Index})
		}
	}
	structFields.Store(t, fields)
	return fields
}

// toTerm converts a Go value. It takes strings, bools, ints, and slices, maps and structs of those.
func toTerm(v reflect.Value) *ast.Term {
	switch v.Kind() {
	case reflect.String:
		return ast.InternedTerm(v.String())
	case reflect.Bool:
		return ast.InternedTerm(v.Bool())
	case reflect.Int:
		return ast.InternedTerm(int(v.Int()))
	case reflect.Slice:
		return sliceTerm(v)
	case reflect.Map:
		object := ast.NewObjectWithCapacity(v.Len())
		for key, value := range v.Seq2() {
			object.Insert(toTerm(key), toTerm(value))
		}
		return ast.NewTerm(object)
	}
	fields := fieldsOf(v.Type())
	items := make([][2]*ast.Term, 0, 32) // enough to stay on the stack
	for _, f := range fields {
		items = append(items, ast.Item(f.key, toTerm(v.FieldByIndex(f.index))))
	}
	return ast.ObjectTerm(items...)
}

func sliceTerm(v reflect.Value) *ast.Term {
	if v.Type() == reflect.TypeFor[json.RawMessage]() {
		if string(v.Bytes()) == "{}" { // as for all but MCP tools
			return ast.ObjectTerm()
		}
		value, err := ast.ValueFromReader(bytes.NewReader(v.Bytes()))
		if err != nil { // the input has been marshalled before, which checks this
			return ast.NullTerm()
		}
		return ast.NewTerm(value)
	}
	if v.Len() == 0 {
		return ast.InternedEmptyArray
	}
	items := make([]*ast.Term, v.Len())
	for i := range items {
		items[i] = toTerm(v.Index(i))
	}
	return ast.ArrayTerm(items...)
}

// fromTerm fills a Go value, every field of which the term must have. A set reads as a slice.
func fromTerm(term *ast.Term, v reflect.Value) error {
	var items []*ast.Term
	kind := v.Kind()
	switch value := term.Value.(type) {
	case ast.String:
		if kind == reflect.String {
			v.SetString(string(value))
			return nil
		}
	case ast.Boolean:
		if kind == reflect.Bool {
			v.SetBool(bool(value))
			return nil
		}
	case ast.Number:
		if n, ok := value.Int64(); ok && kind == reflect.Int {
			v.SetInt(n)
			return nil
		}
	case ast.Object:
		if kind == reflect.Struct {
			return fillStruct(value, v)
		}
	case ast.Set:
		items = orEmpty(value.Slice())
	case *ast.Array:
		items = make([]*ast.Term, 0, value.Len())
		value.Foreach(func(item *ast.Term) { items = append(items, item) })
	}
	if items == nil || kind != reflect.Slice {
		return fmt.Errorf("its answer has %s in place of a %s", clip(term.String()), v.Type())
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := fromTerm(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func fillStruct(object ast.Object, v reflect.Value) error {
	for _, f := range fieldsOf(v.Type()) {
		term := object.Get(f.key)
		if term == nil {
			return fmt.Errorf("its answer lacks %s", f.key)
		}
		if err := fromTerm(term, v.FieldByIndex(f.index)); err != nil {
			return err
		}
	}
	return nil
}
