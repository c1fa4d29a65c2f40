# Text from the web or from an MCP server can carry instructions. Once the conversation has taken
# some in, a person sees everything that leaves the machine, whatever the mode and the allow rules.
package belay.custom

ask contains "This reaches outside the machine, and the conversation holds web or MCP content." if {
	input.tainted
	leaves_machine
}

# "Network" is a connection that a running command asks the proxy for.
leaves_machine if input.tool in {"WebFetch", "WebSearch", "Network"}

leaves_machine if startswith(input.tool, "mcp__")

leaves_machine if input.hosts != []

leaves_machine if input.unsandboxed

leaves_machine if {
	some command in input.commands
	"network" in command.effects
}
