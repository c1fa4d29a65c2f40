# Judges one tool call. The input holds facts about the call, and data.table the rules, indexed by
# a word that whatever they match must contain.
#
# Each file adds to `needs` what it finds: a class of action and, where they apply, the rule that
# matched, the command or path concerned, the name or host that matched, and whether an allow rule
# covers it. The strictest finding is the verdict.
package belay

# METADATA
# description: The decision, the findings behind it, and what the call may reach.
# entrypoint: true
verdict := {
	"decision": decision,
	"level": level,
	"findings": findings,
	"read_only": read_only,
	"literal": literal_command,
	"grant": grant,
} if {
	is_number(mode_column)
	findings := [{"rank": rank, "level": max([least, row[6]]), "need": need} |
		some noted in needs
		need := object.union({"rule": -1, "command": -1, "path": -1, "subject": "", "covered": false}, noted)

		# A class that has no row is blocked: deny rules, secrets, protected paths and the other built-in
		# denials, and whatever a later classifier may come to report.
		row := object.get(classes, need.class, ["block", "block", "block", "block", "block", "block", 3])
		[rank, least] := object.get(_precedence, [row[mode_column], need.covered], [0, 3])
	]
	strictest := min(array.concat([5], [rank | rank := findings[_].rank]))
	decision := ["deny", "deny", "ask", "ask", "allow", "allow"][strictest]
	worst := max(array.concat([0], [one | one := findings[_].level]))
	level := ["safe", "caution", "dangerous", "blocked"][worst]
}

# METADATA
# description: Which of the input's hosts and paths are restricted, for a grant or a folder that no call names.
# entrypoint: true
restricted := {"hosts": restricted_hosts, "paths": restricted_paths}

# By a class's cell, and by whether an allow rule covers the need: its rank, and its least level.
_precedence := {
	"block": {false: [0, 3], true: [0, 3]},
	"deny": {false: [1, 3], true: [1, 3]},
	"confirm": {false: [2, 0], true: [2, 0]},
	"ask": {false: [3, 0], true: [5, 0]},
	"rule": {false: [4, 0], true: [4, 0]},
	"allow": {false: [5, 0], true: [5, 0]},
}

# What custom Rego said is handed in, since each layer's modules are evaluated apart.
needs contains {"class": class, "rule": i} if {
	some i, said in input.custom
	class := concat("_", ["custom", said.decision])
}

# Custom Rego judges the commands that it is shown, so it can't vouch for a line that hides some.
custom_allowed if {
	input.custom[_].decision == "allow"
	input.hidden == ""
}
