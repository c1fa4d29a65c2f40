//go:build !unix

package sandbox

import "os"

// Signals lists those that are worth passing on to a command which stands in belay's place.
func Signals() []os.Signal { return []os.Signal{os.Interrupt} }
