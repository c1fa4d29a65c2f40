package seatbelt

import (
	"slices"
	"strconv"
	"strings"
)

// Listening returns the ports in the output of `netstat -an -p tcp` that wait for connections.
func Listening(netstat string) []int {
	var ports []int
	for line := range strings.Lines(netstat) {
		if fields := strings.Fields(line); len(fields) >= 6 && fields[5] == "LISTEN" {
			ports = withPort(ports, fields[3], '.')
		}
	}
	return ports
}

// Held returns the ports in the output of `lsof -nP -Fn`.
func Held(lsof string) []int {
	var ports []int
	for line := range strings.Lines(lsof) {
		if address, ok := strings.CutPrefix(strings.TrimSpace(line), "n"); ok {
			ports = withPort(ports, address, ':')
		}
	}
	return ports
}

func withPort(sorted []int, address string, separator byte) []int {
	port, err := strconv.Atoi(address[strings.LastIndexByte(address, separator)+1:])
	if i, found := slices.BinarySearch(sorted, port); err == nil && !found {
		return slices.Insert(sorted, i, port)
	}
	return sorted
}
