// Package family ends all that a command started, on a Unix that has no subreapers. It knows a
// process by its session or by its parents, so one that has left both is out of its reach.
package family
