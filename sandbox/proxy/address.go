package proxy

import (
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

const maxHostLength = 253

// Canonical returns the one spelling of host that rules see: lower case, ASCII, with no final dot,
// and an address in its standard form. It refuses what resolvers read in different ways, such as
// 0x7f.1 or 2130706433.
func Canonical(host string) (string, error) {
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name := strings.ToLower(host)
	if strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		var err error
		if name, err = idna.Lookup.ToASCII(host); err != nil {
			return "", fmt.Errorf("%q is not a host name", host)
		}
	}
	name = strings.TrimSuffix(name, ".")
	if addr, err := netip.ParseAddr(name); err == nil && addr.Is4() {
		return name, nil
	}
	last := ""
	for last = range strings.SplitSeq(name, ".") {
		if last == "" || len(name) > maxHostLength || !only(last, "abcdefghijklmnopqrstuvwxyz0123456789-_") {
			return "", fmt.Errorf("%.300q is not a host name", host)
		}
	}
	if hex, ok := strings.CutPrefix(last, "0x"); only(last, "0123456789") || ok && only(hex, "0123456789abcdef") {
		return "", fmt.Errorf("%q is an ambiguous address: write it as four decimal numbers", host)
	}
	return name, nil
}

func only(s, chars string) bool { return strings.Trim(s, chars) == "" }

// literal returns the addresses of a host that needs no resolver.
func literal(host string) []netip.Addr {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}
	}
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return nil
}

// internalName reports whether a name can only mean something on a private network.
func internalName(host string) bool {
	dot := strings.LastIndexByte(host, '.')
	switch host[dot+1:] {
	case "internal", "local", "localdomain", "lan", "home", "corp", "intranet", "arpa", "svc":
		return true
	}
	return dot < 0
}

// public reports whether addr belongs to the open internet. An IPv6 address that stands for an
// IPv4 one is judged as that.
func public(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	b := addr.As16()
	switch {
	case addr.Is4():
		return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(addr,
			"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4",
			"168.63.129.16/32") // Azure's host agent has a public address.
	case within(addr, "64:ff9b::/96"): // NAT64
		return public(netip.AddrFrom4([4]byte(b[12:])))
	case within(addr, "2002::/16"): // 6to4
		return public(netip.AddrFrom4([4]byte(b[2:6])))
	default:
		return within(addr, "2000::/3") && !within(addr, "2001::/23") // Teredo and other protocols
	}
}

func within(addr netip.Addr, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if netip.MustParsePrefix(prefix).Contains(addr) {
			return true
		}
	}
	return false
}
