package call

import (
	"maps"
	"slices"
)

// Names lists the built-in tools.
func Names() []string { return slices.Sorted(maps.Keys(builtins)) }
