package config

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-agent/belay/internal/jsonc"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy/layers"
)

func readSchema(t *testing.T, name string) *jsonschema.Schema {
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(testenv.Read(t, "../../docs/schema", name)), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func TestSchemasMatchTheTypes(t *testing.T) {
	for name, typ := range map[string]reflect.Type{
		"settings.json": reflect.TypeFor[Settings](), "ui.json": reflect.TypeFor[UI](), "tools.json": reflect.TypeFor[layers.File](),
	} {
		root := readSchema(t, name)
		compare(t, root, root, name, jsonc.Field{Type: typ})
	}
}

func compare(t *testing.T, root, s *jsonschema.Schema, at string, f jsonc.Field) {
	if s == nil {
		t.Errorf("%s is not in the schema", at)
		return
	}
	if s.Ref != "" {
		s = root.Defs[strings.TrimPrefix(s.Ref, "#/$defs/")]
	}
	if at == "ui.json theme" { // a wrong theme is only a warning, so its field has no enum
		f.Enum = Themes()
	}
	switch kind := f.Type.Kind(); kind {
	case reflect.Pointer:
		compare(t, root, s, at, jsonc.Field{Type: f.Type.Elem()})
	case reflect.Slice:
		compare(t, root, s.Items, at+" item", jsonc.Field{Type: f.Type.Elem(), Enum: f.Enum})
	case reflect.Map:
		compare(t, root, s.AdditionalProperties, at+" entry", jsonc.Field{Type: f.Type.Elem()})
	case reflect.Struct:
		compareObject(t, root, s, at, jsonc.Fields(f.Type))
	default:
		want := map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Float64: "number"}[kind]
		if s.Type != want || !slices.EqualFunc(s.Enum, f.Enum, func(a any, b string) bool { return a == b }) {
			t.Errorf("%s is %s %v in the schema, and %s %v in Go", at, s.Type, s.Enum, want, f.Enum)
		}
	}
}

func compareObject(t *testing.T, root, s *jsonschema.Schema, at string, fields []jsonc.Field) {
	if short := slices.IndexFunc(fields, func(f jsonc.Field) bool { return f.Short }); short >= 0 && len(s.AnyOf) == 2 {
		compare(t, root, s.AnyOf[0], at, fields[short])
		s = s.AnyOf[1]
	} else if short >= 0 {
		t.Errorf("%s lacks its short form", at)
	}
	extra := maps.Clone(s.Properties)
	for _, f := range fields {
		if f.Key != "-" {
			compare(t, root, s.Properties[f.Key], at+" "+f.Key, f)
			delete(extra, f.Key)
		}
	}
	if len(extra) > 0 || s.AdditionalProperties == nil || s.AdditionalProperties.Not == nil {
		t.Errorf("%s takes keys that Go doesn't: %v", at, slices.Collect(maps.Keys(extra)))
	}
}

func TestSchemasTakeRealFiles(t *testing.T) {
	for name, files := range map[string][]string{
		"settings.json": {"starters/settings.json", "testdata/settings.json"},
		"ui.json":       {"starters/ui.json"},
		"tools.json":    {"starters/tools.json", "../../policy/layers/testdata/tools.json", "../../policies/packs/data/strict.json"},
	} {
		schema, err := readSchema(t, name).Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			var text json.RawMessage
			var value map[string]any
			if err := jsonc.Strict(file, []byte(testenv.Read(t, file)), &text); err != nil || json.Unmarshal(text, &value) != nil {
				t.Fatal(file, err)
			}
			if err := schema.Validate(value); err != nil {
				t.Errorf("%s: %v", file, err)
			}
			if value["typo"] = 1; schema.Validate(value) == nil {
				t.Errorf("%s takes a typo", name)
			}
		}
	}
}

func TestExamplesInTheDocs(t *testing.T) {
	for _, page := range []string{"configuration.md", "teams.md"} {
		examples := strings.Split(testenv.Read(t, "../../docs", page), "```jsonc")[1:]
		if len(examples) == 0 {
			t.Errorf("%s has no examples", page)
		}
		for _, example := range examples {
			example, _, _ = strings.Cut(example, "```")
			asSettings, asTools := jsonc.Strict(page, []byte(example), new(Settings)), jsonc.Strict(page, []byte(example), new(layers.File))
			if asSettings != nil && asTools != nil {
				t.Errorf("%v\n%v", asSettings, asTools)
			}
		}
	}
}
