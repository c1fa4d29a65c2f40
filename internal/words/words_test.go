package words

import (
	"reflect"
	"testing"

	"github.com/belay-agent/belay/sandbox"
)

func TestTokens(t *testing.T) {
	for n, want := range map[int]string{999: "999", 1234: "1.2k", 9950: "10k", 999_499: "999k", 999_500: "1.0M"} {
		if got := Tokens(n); got != want {
			t.Errorf("Tokens(%d) = %s, want %s", n, got, want)
		}
	}
}

// The user approves what Grant says, so a field that it leaves out would be granted unseen.
func TestGrantNamesEveryField(t *testing.T) {
	for field := range reflect.TypeFor[sandbox.Grant]().Fields() {
		var g sandbox.Grant
		if value := reflect.ValueOf(&g).Elem().FieldByIndex(field.Index); value.Kind() == reflect.Bool {
			value.SetBool(true)
		} else {
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		}
		if Grant("/home/u", "/work", g) == "" {
			t.Errorf("Grant says nothing of %s", field.Name)
		}
	}
}
