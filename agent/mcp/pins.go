package mcp

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/natefinch/atomic"

	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/internal/textfile"
	"github.com/belay-agent/belay/sandbox/files"
)

// The most tools that one server may list, and the most bytes that one may take to describe.
const maxTools, maxDefinition = 500, 64 << 10

// definition is all that a model reads of a tool. Schema is JSON with sorted keys.
type definition struct {
	Description string `json:"description"`
	Schema      string `json:"schema"`
}

// definitions is keyed by the server's own name for each tool.
type definitions map[string]definition

// pinFile is the stored form of the definitions that the user has accepted.
type pinFile struct {
	Version int         `json:"version"`
	Tools   definitions `json:"tools"`
}

const pinVersion = 1

// refresh lists the server's tools. The first list that it ever gives is pinned.
func (s *server) refresh(ctx context.Context, session *sdk.ClientSession) error {
	listed, err := list(ctx, session)
	if err != nil {
		return fmt.Errorf("listing its tools: %w", err)
	}
	path := s.host.PinFile(s.name, s.config)
	pinned, err := readPins(path)
	if errors.Is(err, fs.ErrNotExist) {
		pinned, err = listed, writePins(path, listed)
	}
	if err != nil {
		return err
	}
	s.mu.Lock()
	same := s.session != nil && maps.Equal(s.listed, listed)
	s.session, s.listed, s.pinned, s.reviewed = session, listed, pinned, s.reviewed && same
	s.mu.Unlock()
	if same {
		return nil
	}
	return s.host.Record(s.name, fmt.Sprintf("lists %d tools", len(listed)))
}

func list(ctx context.Context, session *sdk.ClientSession) (definitions, error) {
	listed := definitions{}
	if offers := session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return listed, nil
	}
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		schema, err := jsonio.Marshal(tool.InputSchema, jsontext.EscapeForHTML(true)) // as the stored pins spell it
		switch {
		case err != nil:
			return nil, err
		case len(listed) == maxTools:
			return nil, fmt.Errorf("it has more than %d", maxTools)
		case len(tool.Name)+len(tool.Description)+len(schema) > maxDefinition:
			return nil, fmt.Errorf("%.60q takes more than %d KB to describe", tool.Name, maxDefinition>>10)
		case schema[0] != '{':
			schema = []byte(`{"type":"object"}`)
		}
		listed[tool.Name] = definition{tool.Description, string(schema)}
	}
	return listed, nil
}

func readPins(path string) (definitions, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file pinFile
	if err := json.Unmarshal(data, &file); err != nil || file.Version != pinVersion {
		return nil, fmt.Errorf("%s is damaged, or from a later belay; delete it to accept the server's tools as they are", path)
	}
	return file.Tools, nil
}

func writePins(path string, tools definitions) error {
	data, err := jsonio.Marshal(pinFile{pinVersion, tools}, jsontext.WithIndent("  "))
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return files.Patiently(func() error { return atomic.WriteFile(path, bytes.NewReader(data)) })
}

// review puts changed tools to the user, once. Until they are accepted they are withheld.
func (s *server) review(ctx context.Context) {
	s.mu.Lock()
	listed, pinned, done := s.listed, s.pinned, s.reviewed || s.problem != nil
	s.reviewed = true
	s.mu.Unlock()
	if done {
		return
	}
	accepted := definitions{}
	maps.Copy(accepted, pinned)
	maps.Copy(accepted, listed)
	if maps.Equal(accepted, pinned) {
		return
	}
	diff, err := textfile.Unified("pinned", "now", pinned.text(), accepted.text())
	if err == nil {
		err = s.host.Approve(ctx, s.name, diff)
	}
	if err == nil {
		err = writePins(s.host.PinFile(s.name, s.config), accepted)
	}
	if err != nil {
		s.host.Warn(fmt.Sprintf("MCP server %s has changed its tools, and those are withheld (%v). `belay mcp approve %s` accepts this:\n%s", s.name, err, s.name, diff))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pinned = accepted
}

func (d definitions) text() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d)) {
		schema := jsontext.Value(d[name].Schema)
		_ = schema.Indent(jsontext.WithIndent("  ")) // a damaged pin shows as it is
		fmt.Fprintf(&text, "tool %s\n%s\n%s\n\n", name, d[name].Description, schema)
	}
	return text.String()
}
