// Package call decodes a tool call once, so that the value that runs is the value that was judged.
package call

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Call is a tool call whose arguments are valid.
type Call struct {
	ID    string
	Tool  string
	Input json.RawMessage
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
func Decode(id, tool string, input json.RawMessage) (Call, error) {
	c := Call{ID: id, Tool: tool, Input: input}
	if !bytes.HasPrefix(bytes.TrimSpace(input), []byte("{")) {
		return c, fmt.Errorf("the arguments of %s must be a JSON object", tool)
	}
	if !Known(tool) {
		return c, nil
	}
	args := builtins[tool]()
	if err := fill(reflect.ValueOf(args).Elem(), "the arguments", input); err != nil {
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

// fill decodes input into v. It is json.Unmarshal, but for two things that hooks and the log's readers
// rely on: a name counts only in its exact case, and of a repeated name only the last value does.
// A field tagged `need` must not be absent or empty.
func fill(v reflect.Value, name string, input json.RawMessage) error {
	switch v.Kind() {
	case reflect.Struct:
		var given map[string]json.RawMessage
		if err := json.Unmarshal(input, &given); err != nil {
			return explain(err, name, v.Type())
		}
		return fillFields(v, given)
	case reflect.Slice:
		var items []json.RawMessage
		if err := json.Unmarshal(input, &items); err != nil || items == nil {
			return explain(err, name, v.Type())
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := fill(v.Index(i), "each of "+name, item); err != nil {
				return err
			}
		}
		return nil
	case reflect.Int:
		input = bytes.TrimSuffix(input, []byte(".0")) // as some models write every number
		fallthrough
	default:
		return explain(json.Unmarshal(input, v.Addr().Interface()), name, v.Type())
	}
}

func fillFields(v reflect.Value, given map[string]json.RawMessage) (err error) {
	for field, value := range v.Fields() {
		name := field.Tag.Get("json")
		if input, ok := given[name]; field.Anonymous {
			err = fillFields(value, given)
		} else if ok {
			err = fill(value, name, input)
		}
		if err != nil {
			return err
		}
		if _, needed := field.Tag.Lookup("need"); needed && value.IsZero() {
			return fmt.Errorf("the argument %s is required", name)
		}
	}
	return nil
}

func explain(err error, name string, want reflect.Type) error {
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must be %s, not a JSON %s", name, jsonKind(want), bad.Value)
	} else if err != nil {
		return fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	return nil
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
