package jsonc

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
)

// maxProblems bounds what is reported of one file.
const maxProblems = 20

// Line is the type of a struct field, tagged json:"-", that receives the line of the struct's value.
type Line int

// Decode fills the value that into points at from the content of the file called name. Unknown and
// repeated keys come back as typos, for the caller to weigh; anything else that is wrong is an error.
// A null leaves a value as it was, and numbers are never negative.
//
// Besides json, a field may have two tags. enum:"a,b" lists the strings that it takes, and
// jsonc:"short" marks the field that is set when a plain value stands in place of the object.
func Decode(name string, data []byte, into any) (typos []error, err error) {
	text, root, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	d := decoder{name: name, text: text, fields: map[reflect.Type][]Field{}}
	d.value(&root, reflect.ValueOf(into).Elem(), Field{Key: "the file"})
	return d.typos, errors.Join(d.errs...)
}

// Strict is Decode for files in which a typo is an error.
func Strict(name string, data []byte, into any) error {
	typos, err := Decode(name, data, into)
	return errors.Join(append(typos, err)...)
}

// Field is a key of a struct, as Decode sees it.
type Field struct {
	Key   string
	Type  reflect.Type
	Enum  []string
	Short bool
	index []int
}

// Fields lists the keys of a struct type, those of embedded structs included.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key == "" || key == "-" && f.Type != reflect.TypeFor[Line]() {
			continue
		}
		field := Field{Key: key, Type: f.Type, Short: f.Tag.Get("jsonc") == "short", index: f.Index}
		if enum := f.Tag.Get("enum"); enum != "" {
			field.Enum = strings.Split(enum, ",")
		}
		fields = append(fields, field)
	}
	return fields
}

type decoder struct {
	name        string
	text        []byte
	fields      map[reflect.Type][]Field
	typos, errs []error
	// Values are visited in order, so lines are counted once: there are this many before offset.
	offset, newlines int
}

func (d *decoder) line(v *hujson.Value) int {
	if v.StartOffset > d.offset {
		d.newlines += bytes.Count(d.text[d.offset:v.StartOffset], []byte("\n"))
		d.offset = v.StartOffset
	}
	return d.newlines + 1
}

func (d *decoder) report(list *[]error, v *hujson.Value, format string, args ...any) {
	if len(*list) < maxProblems {
		*list = append(*list, &Problem{d.name, d.line(v), fmt.Sprintf(format, args...)})
	}
}

func (d *decoder) value(v *hujson.Value, dst reflect.Value, f Field) {
	if v.Value.Kind() == 'n' {
		return
	}
	if dst.Type() == reflect.TypeFor[jsontext.Value]() {
		raw := v.Clone()
		raw.Minimize()
		dst.SetBytes(raw.Pack())
		return
	}
	ok := true
	switch dst.Kind() {
	case reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		d.value(v, dst.Elem(), f)
	case reflect.Struct:
		ok = d.structure(v, dst, f)
	case reflect.Map:
		ok = d.dictionary(v, dst)
	case reflect.Slice:
		ok = d.list(v, dst, f)
	default:
		literal, _ := v.Value.(hujson.Literal)
		ok = setScalar(literal, dst)
		if ok && f.Enum != nil && !dst.IsZero() && !slices.Contains(f.Enum, dst.String()) {
			d.report(&d.errs, v, "%s can't be %.60q; %s", f.Key, dst.String(), Suggest(dst.String(), f.Enum))
		}
	}
	if !ok {
		d.report(&d.errs, v, "%s must be %s", f.Key, wanted(dst.Kind()))
	}
}

func (d *decoder) structure(v *hujson.Value, dst reflect.Value, outer Field) bool {
	fields, known := d.fields[dst.Type()]
	if !known {
		fields = Fields(dst.Type())
		d.fields[dst.Type()] = fields
	}
	object, isObject := v.Value.(*hujson.Object)
	short := false
	for _, f := range fields {
		if f.Key == "-" {
			dst.FieldByIndex(f.index).SetInt(int64(d.line(v)))
		} else if f.Short && !isObject {
			short, f.Key = true, outer.Key
			d.value(v, dst.FieldByIndex(f.index), f)
		}
	}
	if !isObject {
		return short
	}
	d.members(object, func(key string, m *hujson.ObjectMember) {
		if i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key && key != "-" }); i >= 0 {
			d.value(&m.Value, dst.FieldByIndex(fields[i].index), fields[i])
		} else if len(d.typos) < maxProblems {
			d.report(&d.typos, &m.Name, "unknown key %.60q; %s", key, Suggest(key, keys(fields)))
		}
	})
	return true
}

func keys(fields []Field) []string {
	var names []string
	for _, f := range fields {
		if f.Key != "-" {
			names = append(names, f.Key)
		}
	}
	return names
}

func (d *decoder) dictionary(v *hujson.Value, dst reflect.Value) bool {
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		return false
	}
	dst.Set(reflect.MakeMap(dst.Type()))
	d.members(object, func(key string, m *hujson.ObjectMember) {
		if m.Value.Value.Kind() == 'n' {
			return
		}
		element := reflect.New(dst.Type().Elem()).Elem()
		d.value(&m.Value, element, Field{Key: fmt.Sprintf("%.60q", key)})
		dst.SetMapIndex(reflect.ValueOf(key).Convert(dst.Type().Key()), element)
	})
	return true
}

func (d *decoder) members(object *hujson.Object, visit func(key string, m *hujson.ObjectMember)) {
	seen := map[string]int{}
	for i := range object.Members {
		m := &object.Members[i]
		key := keyOf(m)
		if first, repeated := seen[key]; repeated {
			d.report(&d.typos, &m.Name, "%.60q is also on line %d; merge the two", key, first)
		}
		seen[key] = d.line(&m.Name)
		visit(key, m)
	}
}

func keyOf(m *hujson.ObjectMember) string { return unquote(m.Name.Value.(hujson.Literal)) }

func unquote(literal hujson.Literal) string {
	if bytes.IndexByte(literal, '\\') < 0 {
		return string(literal[1 : len(literal)-1]) // spares the decoder, which doubles the time for a long list
	}
	return literal.String()
}

func (d *decoder) list(v *hujson.Value, dst reflect.Value, f Field) bool {
	array, ok := v.Value.(*hujson.Array)
	if !ok {
		return false
	}
	dst.Set(reflect.MakeSlice(dst.Type(), len(array.Elements), len(array.Elements)))
	f.Key = "each of " + f.Key
	for i := range array.Elements {
		if array.Elements[i].Value.Kind() == 'n' {
			d.report(&d.errs, &array.Elements[i], "%s must be a value, not null", f.Key)
		}
		d.value(&array.Elements[i], dst.Index(i), f)
	}
	return true
}

func setScalar(literal hujson.Literal, dst reflect.Value) bool {
	switch kind := literal.Kind(); {
	case dst.Kind() == reflect.String && kind == '"':
		dst.SetString(unquote(literal))
	case dst.Kind() == reflect.Bool && (kind == 't' || kind == 'f'):
		dst.SetBool(literal.Bool())
	case (dst.CanInt() || dst.CanFloat()) && kind == '0':
		n, err := strconv.ParseFloat(string(literal), 64)
		if err != nil || n < 0 || dst.CanInt() && n != float64(int32(n)) {
			return false
		}
		dst.Set(reflect.ValueOf(n).Convert(dst.Type()))
	default:
		return false
	}
	return true
}

func wanted(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "text in double quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Float64:
		return "a number, 0 or more, without quotes"
	case reflect.Slice:
		return "a list in [ ]"
	case reflect.Struct, reflect.Map:
		return "an object in { }"
	default:
		return "a whole number from 0 to 2147483647, without quotes"
	}
}
