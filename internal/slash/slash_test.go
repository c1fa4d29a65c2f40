package slash

import (
	"strings"
	"testing"
)

func TestMatchRanks(t *testing.T) {
	commands := []Command{
		{Name: "none"}, {Name: "described", About: "About MOney"}, {Name: "memory"}, {Name: "alias", Aliases: []string{"more"}},
		{Name: "model"}, {Name: "exact", Aliases: []string{"mo"}},
	}
	var names []string
	for _, c := range Match(commands, "Mo") {
		names = append(names, c.Name)
	}
	if got := strings.Join(names, " "); got != "exact model alias memory described" {
		t.Errorf("got %s", got)
	}
}

func TestWaits(t *testing.T) {
	for line, want := range map[string]bool{
		"fix it": true, "/etc/hosts is wrong": true, "/* why */": true, "? really": true, "/clear": true, " /NEW": true, "/compact tests": true,
		"?": false, "/cost": false, "/m fast": false, "/mode\nplan": false, "/unknown": false,
	} {
		if got := Waits(Builtins(), line); got != want {
			t.Errorf("Waits(%q) = %t", line, got)
		}
	}
}

func TestNamesAreUnique(t *testing.T) {
	for _, c := range Builtins() {
		for _, name := range append(c.Aliases, c.Name) {
			if found, _ := find(Builtins(), name); found.Name != c.Name {
				t.Errorf("/%s is both %s and %s", name, found.Name, c.Name)
			}
		}
	}
}
