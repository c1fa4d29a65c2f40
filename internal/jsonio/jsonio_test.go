package jsonio

import (
	"encoding/json/jsontext"
	"testing"
)

func TestWhatIsWrittenIsStable(t *testing.T) {
	value := struct {
		Off   bool           `json:"off,omitempty"`
		None  int            `json:"none,omitempty"`
		Empty *string        `json:"empty,omitempty"`
		Input jsontext.Value `json:"input,omitempty"`
		Raw   jsontext.Value `json:"raw"`
		Nil   []int          `json:"nil"`
		Map   map[string]int `json:"map"`
		Text  string         `json:"text"`
	}{Empty: new(""), Input: []byte(`{ }`), Raw: []byte(`{"a":"\u0061","a":1.0}`), Map: map[string]int{"c": 3, "a": 1, "b": 2}, Text: "<&>\xff"}
	const want = `{"empty":"","input":{},"raw":{"a":"\u0061","a":1.0},"nil":null,"map":{"a":1,"b":2,"c":3},"text":"<&>` + "\uFFFD\"}"
	if got, err := Marshal(value); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if got, err := Append([]byte("["), value); err != nil || string(got) != "["+want {
		t.Errorf("got %s, %v", got, err)
	}
	if got := Quote("<\"\xff\n\u2028"); string(got) != "\"<\\\"\uFFFD\\n\\u2028\"" {
		t.Errorf("got %s", got)
	}
}
