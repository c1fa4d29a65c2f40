# Judges one tool call. The input holds facts about the call, and data.table the rules, indexed by
# a word that whatever they match must contain.
#
# Each file adds to `needs` what it finds: a class of action or a rule that matched, the command and
# the subject concerned, and whether an allow rule covers it. The strictest finding is the verdict.
package belay

# METADATA
# description: The decision, the findings behind it, and what the call may reach.
# entrypoint: true
verdict := {
	"decision": _decisions[rank],
	"level": _level(rank),
	"findings": findings,
	"read_only": read_only,
	"literal": literal_command,
	"grant": grant,
} if {
	rank := min({finding.rank | some finding in findings})
}

findings contains {"rank": rank, "need": need} if {
	column := _column
	some need in needs
	cell := object.get(classes, [need.class, column], "block")
	rank := _ranks[cell][need.covered]
}

# The order of precedence, by a class's cell and by whether an allow rule covers the need.
_ranks := {
	"block": {false: 0, true: 0},
	"deny": {false: 1, true: 1},
	"confirm": {false: 2, true: 2},
	"ask": {false: 3, true: 5},
	"rule": {false: 4, true: 4},
	"allow": {false: 5, true: 5},
}

_decisions := ["deny", "deny", "ask", "ask", "allow", "allow"]

_level(rank) := "blocked" if {
	rank < 2
} else := _levels[max({classes[need.class][6] | some need in needs})]

_levels := ["safe", "caution", "dangerous"]

# What custom Rego said is handed in, since each layer's modules are evaluated apart.
needs contains {"class": class, "rule": i, "command": -1, "path": -1, "subject": "", "covered": false} if {
	some i, said in input.custom
	class := concat("_", ["custom", said.decision])
}

# Custom Rego judges the commands that it is shown, so it can't vouch for a line that hides some.
custom_allowed if {
	input.custom[_].decision == "allow"
	input.hidden == ""
}
