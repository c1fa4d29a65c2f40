package wire

import (
	"bytes"
	v1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/providers"
)

// Marshal encodes a value of this module's own types, whose raw parts are known to be valid.
func Marshal(v any) []byte { return appendValue(nil, v) }

// OpenArray encodes the object head, and leaves it open inside a further member that is an array.
func OpenArray(head any, member string) []byte {
	body := Marshal(head)
	return append(body[:len(body)-1], `,"`+member+`":[`...)
}

// AppendItem adds an array's item to body.
func AppendItem(body []byte, item any) []byte { return append(appendValue(body, item), ',') }

func appendValue(body []byte, v any) []byte {
	body, err := jsonio.Append(body, v)
	if err != nil {
		panic(fmt.Sprintf("bug: encoding %T: %v", v, err))
	}
	return body
}

// lenient also takes names in any case, and lets a null leave a number or a string as it was.
var lenient = json.JoinOptions(jsonio.Tolerant, jsonio.AnyCase, v1.MergeWithLegacySemantics(true))

// Unmarshal decodes what a server sent, and fails only if that is not JSON. Servers add fields and
// events freely, so a value of an unexpected type is passed over.
func Unmarshal(data []byte, v any) error {
	err := json.Unmarshal(data, v, lenient)
	if _, mismatch := errors.AsType[*json.SemanticError](err); !mismatch {
		return err
	}
	// Going on after a mismatch takes a further pass over the data, so only data that has one pays.
	err = json.Unmarshal(data, v, lenient, v1.ReportErrorsWithLegacySemantics(true))
	if _, mismatch := errors.AsType[*v1.UnmarshalTypeError](err); mismatch {
		return nil
	}
	return err
}

// Valid reports whether data is one JSON value, however sloppy.
func Valid(data jsontext.Value) bool { return data.IsValid(jsonio.Tolerant) }

func isObject(data jsontext.Value) bool { return data.Kind() == '{' && Valid(data) }

// maxDepth leaves room for the request, session or log around a value, as the encoder's limit counts those too.
const maxDepth = 1000

func tooDeep(data jsontext.Value) bool {
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsonio.Tolerant)
	for in.StackDepth() <= maxDepth {
		if _, err := in.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Native decodes what a format stored in a block. Damaged data reads as none.
func Native[T any](b providers.Block) T {
	var native T
	if len(b.Native) == 0 || json.Unmarshal(b.Native, &native, jsonio.Tolerant) != nil {
		return *new(T)
	}
	return native
}

// Loose is a JSON value read as text: a string's content, nothing for null, or else the JSON itself.
type Loose string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *Loose) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if kind := in.PeekKind(); kind == '"' || kind == 'n' {
		return json.UnmarshalDecode(in, (*string)(l))
	}
	value, err := in.ReadValue()
	*l = Loose(value)
	return err
}
