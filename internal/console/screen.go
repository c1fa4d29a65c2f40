package console

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v3"
	"golang.org/x/text/encoding/unicode"
)

// OpenScreen takes over a terminal. It asks the terminal nothing: the first frame would wait for
// the answers, and for a whole second where none come. KeyModes stands in for that.
func OpenScreen(tty tcell.Tty) (tcell.Screen, error) {
	// tcell's own decoder never gets past a byte that isn't UTF-8.
	tcell.RegisterEncoding("utf-8", unicode.UTF8)
	tcell.RegisterEncoding("utf8", unicode.UTF8)
	// To a terminal with another character set, parts of UTF-8 are control characters.
	tcell.SetEncodingFallback(tcell.EncodingFallbackASCII)
	screen, err := tcell.NewTerminfoScreenFromTty(tty,
		tcell.OptNegotiation(false), tcell.OptKeyboardProtocol(tcell.LegacyKeyboard),
		tcell.OptAdvancedKeys(true), // without it, the release of a key is taken for a press
		tcell.OptSanitizeContent(true),
	)
	if err != nil {
		return nil, err
	}
	return screen, screen.Init()
}

// KeyModes returns the codes that make the terminal tell Shift+Enter from Enter, and that end it.
// A terminal obeys the protocol that it knows, and ignores the other.
func KeyModes() (on, off string) {
	const (
		xtermOn, xtermOff = "\x1b[>4;2m", "\x1b[>4;0m"
		kittyOn, kittyOff = "\x1b[>1u", "\x1b[<u"
		win32On, win32Off = "\x1b[?9001h", "\x1b[?9001l"
	)
	name := os.Getenv("TERM")
	is := func(family string) bool { return strings.HasPrefix(name, family) }
	switch {
	case runtime.GOOS == "windows" && name == "":
		return win32On, win32Off
	case os.Getenv("TERM_PROGRAM") == "Apple_Terminal", slices.ContainsFunc([]string{"vt1", "vt2", "vt3", "vt4", "vt5", "ansi", "linux", "sun"}, is):
		return "", "" // these know neither, and may misread the codes
	case runtime.GOOS == "windows", os.Getenv("WT_SESSION") != "":
		return xtermOn + kittyOn + win32On, win32Off + kittyOff + xtermOff
	}
	return xtermOn + kittyOn, kittyOff + xtermOff
}
