// Package call decodes a tool call once, so that the value that runs is the value that was judged.
package call

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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
	if err := json.Unmarshal(input, args); err != nil {
		if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return c, fmt.Errorf("%s: %s must be %s, not a JSON %s", tool, bad.Field, jsonKind(bad.Type), bad.Value)
		}
		return c, fmt.Errorf("%s: the arguments are not valid JSON: %w", tool, err)
	}
	if name := missing(reflect.ValueOf(args).Elem()); name != "" {
		return c, fmt.Errorf("%s: the argument %s is required", tool, name)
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

// missing names the first field tagged `need` that is absent or empty, at any depth.
func missing(v reflect.Value) string {
	for field, value := range v.Fields() {
		if _, needed := field.Tag.Lookup("need"); needed && value.IsZero() {
			return field.Tag.Get("json")
		}
		nested := []reflect.Value{value}
		if value.Kind() == reflect.Slice {
			nested = nested[:0]
			for _, item := range value.Seq2() {
				nested = append(nested, item)
			}
		}
		for _, item := range nested {
			if item.Kind() != reflect.Struct {
				continue
			}
			if name := missing(item); name != "" {
				return name
			}
		}
	}
	return ""
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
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
