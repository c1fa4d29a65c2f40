package belay

# What each mode does with each class. An allow rule turns "ask" into an allow and lifts nothing else.
# "confirm" always asks, "deny" is the mode's refusal, and "block" that of every mode.
#
# Columns: default, acceptEdits, auto, plan and chat, bypassPermissions, the same with --no-sandbox,
# and the level: 0 safe, 1 caution, 2 dangerous.
classes := {
	"background": ["allow", "allow", "allow", "allow", "allow", "allow", 1],
	"read_system": ["ask", "ask", "allow", "ask", "allow", "allow", 0],
	"read_outside": ["ask", "ask", "ask", "ask", "allow", "allow", 1],
	"edit": ["ask", "allow", "allow", "deny", "allow", "allow", 1],
	"changes": ["ask", "ask", "allow", "deny", "allow", "allow", 1],
	"runs_code": ["ask", "ask", "allow", "deny", "allow", "allow", 1],
	"unknown_args": ["ask", "ask", "allow", "deny", "allow", "allow", 1],
	"destroys": ["ask", "ask", "ask", "deny", "allow", "allow", 2],
	"runs_later": ["ask", "ask", "ask", "deny", "allow", "allow", 2],
	"write_outside": ["ask", "ask", "ask", "deny", "ask", "allow", 2],
	"works_outside": ["ask", "ask", "ask", "deny", "ask", "allow", 2],
	"web": ["ask", "ask", "ask", "ask", "allow", "allow", 1],
	"network": ["ask", "ask", "ask", "deny", "allow", "allow", 1],
	"mcp": ["ask", "ask", "ask", "deny", "allow", "allow", 1],
	"unsandboxed": ["ask", "ask", "ask", "deny", "ask", "ask", 2],
	"unknown_program": ["confirm", "confirm", "confirm", "deny", "confirm", "confirm", 2],
	"unknown_delete": ["confirm", "confirm", "confirm", "deny", "confirm", "confirm", 2],
	"unsearched": ["confirm", "confirm", "confirm", "deny", "confirm", "confirm", 2],
	"reads_closed": ["confirm", "confirm", "confirm", "confirm", "allow", "allow", 2],
	"hidden": ["confirm", "confirm", "confirm", "deny", "confirm", "confirm", 2],
	"new_secret": ["confirm", "confirm", "confirm", "deny", "confirm", "confirm", 1],
	"tracked_protected": ["confirm", "confirm", "confirm", "deny", "confirm", "confirm", 2],
	"prints_secret": ["confirm", "confirm", "confirm", "deny", "confirm", "confirm", 2],
	"may_match": ["confirm", "confirm", "confirm", "confirm", "confirm", "confirm", 1],
	"ask_rule": ["confirm", "confirm", "confirm", "confirm", "confirm", "confirm", 1],
	"custom_ask": ["confirm", "confirm", "confirm", "confirm", "confirm", "confirm", 1],
	"allow_rule": ["rule", "rule", "rule", "rule", "rule", "rule", 0],
	"custom_allow": ["rule", "rule", "rule", "rule", "rule", "rule", 0],
}

# In an unknown mode there is no verdict, which denies.
mode_column := 5 if {
	input.no_sandbox
	input.mode == "bypassPermissions"
} else := {"default": 0, "acceptEdits": 1, "auto": 2, "plan": 3, "chat": 3, "bypassPermissions": 4}[input.mode]
