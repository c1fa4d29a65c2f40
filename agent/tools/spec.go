package tools

import (
	"fmt"
	"strings"

	"github.com/belay-agent/belay/providers"
)

// param is one argument of a tool. The schemas are sent with every request, so they say only what
// the name doesn't.
type param struct {
	name, schema, help string
	required           bool
}

const (
	aString  = `"type":"string"`
	aNumber  = `"type":"integer"`
	aBoolean = `"type":"boolean"`
)

func required(name, schema, help string) param { return param{name, schema, help, true} }
func optional(name, schema, help string) param { return param{name, schema, help, false} }

func oneOf(values ...string) string {
	return aString + `,"enum":["` + strings.Join(values, `","`) + `"]`
}

func listOf(params ...param) string { return `"type":"array","items":` + object(params) }

func spec(name, description string, params ...param) providers.Tool {
	return providers.Tool{Name: name, Description: description, Schema: []byte(object(params))}
}

func object(params []param) string {
	var properties, needed []string
	for _, p := range params {
		if p.help != "" {
			p.schema += fmt.Sprintf(`,"description":%q`, p.help)
		}
		properties = append(properties, fmt.Sprintf(`%q:{%s}`, p.name, p.schema))
		if p.required {
			needed = append(needed, `"`+p.name+`"`)
		}
	}
	schema := `{"type":"object","properties":{` + strings.Join(properties, ",") + `}`
	if len(needed) > 0 {
		schema += `,"required":[` + strings.Join(needed, ",") + `]`
	}
	return schema + `}`
}
