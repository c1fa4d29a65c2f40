// Package call decodes a tool call once, so that the value that runs is the value that was judged.
package call

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/internal/jsonio"
)

// Call is a tool call whose arguments are valid.
type Call struct {
	ID    string
	Tool  string
	Input jsontext.Value
	// Args is a pointer to the tool's struct in this package, or nil for an MCP or unknown tool.
	Args Args
}

// Args is the decoded arguments of a built-in tool.
type Args interface {
	// Subject is what the call is about, for a one-line display.
	Subject() string
}

// DefaultAgent is the sub-agent of a Task that names none.
const DefaultAgent = "general-purpose"

// IsMCP reports whether tool is named mcp__server__tool.
func IsMCP(tool string) bool { return strings.HasPrefix(tool, "mcp__") }

// Known reports whether tool is built in.
func Known(tool string) bool { return builtins[tool] != nil }

// Names lists the built-in tools.
func Names() []string { return slices.Sorted(maps.Keys(builtins)) }

// Decode checks input against the tool's arguments. Its errors are written for the model.
func Decode(id, tool string, input jsontext.Value) (Call, error) {
	c := Call{ID: id, Tool: tool, Input: input}
	if input.Kind() != '{' {
		return c, fmt.Errorf("the arguments of %s must be a JSON object", tool)
	}
	if !Known(tool) {
		return c, nil
	}
	args := builtins[tool]()
	if err := fill(args, input); err != nil {
		return c, fmt.Errorf("%s: %w", tool, err)
	}
	if task, ok := args.(*Task); ok && task.Agent == "" {
		task.Agent = DefaultAgent // before the verdict, so that a Task(name) rule binds it
	}
	c.Args = args
	return c, nil
}

// Subject is what the call is about, for a one-line display.
func (c Call) Subject() string {
	if c.Args == nil {
		return string(c.Input)
	}
	return c.Args.Subject()
}

// fill decodes input into args. As for hooks and the log's readers, a name counts only in its exact
// case, and of a repeated name only the last value does. A model's call that repeats one is refused
// before it gets here, but a stored call may.
func fill(args Args, input jsontext.Value) error {
	err := json.Unmarshal(input, args, jsonio.Tolerant, wholeNumbers)
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s must be %s, not a JSON %s", nameAt(bad.JSONPointer), jsonKind(bad.GoType), kindName(bad.JSONKind))
	} else if err != nil {
		return fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	return complete(reflect.ValueOf(args).Elem())
}

// wholeNumbers also takes 10.0 for an int, as some models write every number.
var wholeNumbers = json.WithUnmarshalers(json.UnmarshalFunc(func(value []byte, n *int) error {
	if json.Unmarshal(bytes.TrimSuffix(value, []byte(".0")), n) != nil {
		return &json.SemanticError{JSONKind: jsontext.Value(value).Kind(), GoType: reflect.TypeFor[int]()}
	}
	return nil
}))

// complete checks that no field tagged `need` is absent or empty.
func complete(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Slice:
		for _, item := range v.Seq2() {
			if err := complete(item); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if _, needed := field.Tag.Lookup("need"); needed && value.IsZero() {
				return fmt.Errorf("the argument %s is required", field.Tag.Get("json"))
			}
			if err := complete(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func nameAt(at jsontext.Pointer) string {
	if _, err := strconv.Atoi(at.LastToken()); err == nil {
		return "each of " + at.Parent().LastToken()
	}
	return at.LastToken()
}

func kindName(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "bool"
	default:
		return kind.String()
	}
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return jsonKind(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}
