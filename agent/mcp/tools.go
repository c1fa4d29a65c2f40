package mcp

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-agent/belay/agent/gate"
	"github.com/belay-agent/belay/agent/session"
	"github.com/belay-agent/belay/internal/jsonio"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/images"
)

const (
	callTimeout = 2 * time.Minute
	// The most bytes of text, and the most images, that one result brings into the conversation.
	maxResult, maxImages = 50_000, 8
)

// ValidName reports whether a server's name stands unchanged in its tools' names. If it didn't, a
// rule that names the server could miss them.
func ValidName(name string) bool {
	return name != "" && len(name) <= 32 && call.MCPName(name, "") == "mcp__"+name+"__" && !strings.Contains("_"+name+"_", "__")
}

func (s *server) tools() []gate.Tool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tools []gate.Tool
	taken := map[string]bool{}
	for _, own := range slices.Sorted(maps.Keys(s.listed)) {
		name, d := call.MCPName(s.name, own), s.listed[own]
		if s.problem != nil || d != s.pinned[own] || taken[name] {
			continue
		}
		taken[name] = true
		tools = append(tools, gate.Tool{
			Spec: providers.Tool{Name: name, Description: d.Description, Schema: jsontext.Value(d.Schema)},
			Run:  func(ctx context.Context, use gate.Use) (gate.Output, error) { return s.call(ctx, own, use) },
		})
	}
	return tools
}

func (s *server) call(ctx context.Context, tool string, use gate.Use) (gate.Output, error) {
	s.mu.Lock()
	connection := s.session
	s.mu.Unlock()
	if !use.Call.Input.IsValid() { // the server might read another value than was judged
		return gate.Output{}, errors.New("the arguments repeat a name, or are not valid JSON")
	}
	timeout := cmp.Or(use.Timeout(), callTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	result, err := callTool(ctx, connection, &sdk.CallToolParams{Name: tool, Arguments: use.Call.Input})
	if err != nil {
		return gate.Output{}, fmt.Errorf("MCP server %s: %s", s.name, session.Clip(use.Redact(cmp.Or(context.Cause(ctx), err).Error()), 2000, " … "))
	}
	out := output(result)
	out.Text = session.Clip(use.Redact(out.Text), maxResult, "\n[The middle is left out; ask for less at once.]\n")
	if result.IsError {
		return out, errors.New("the MCP server reports that this call failed")
	}
	return out, nil
}

// callTool ends with ctx, as the SDK's doesn't while it writes to a server that has stopped reading.
func callTool(ctx context.Context, connection *sdk.ClientSession, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	var result *sdk.CallToolResult
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = connection.CallTool(ctx, params)
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func output(result *sdk.CallToolResult) gate.Output {
	var out gate.Output
	var parts []string
	for _, content := range result.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, c.Text)
		case *sdk.ImageContent:
			if image, err := images.Decode(c.Data); err == nil && len(out.Images) < maxImages {
				out.Images = append(out.Images, image)
			} else {
				parts = append(parts, "[an image is left out]")
			}
		case *sdk.ResourceLink:
			parts = append(parts, fmt.Sprintf("[%s](%s)", c.Name, c.URI))
		case *sdk.EmbeddedResource:
			if c.Resource != nil {
				parts = append(parts, c.Resource.URI+":\n"+cmp.Or(c.Resource.Text, "[binary content is left out]"))
			}
		default:
			parts = append(parts, "[content of another kind is left out]")
		}
	}
	if structured, err := jsonio.Marshal(result.StructuredContent); len(parts) == 0 && result.StructuredContent != nil && err == nil {
		parts = append(parts, string(structured))
	}
	out.Text = strings.Join(parts, "\n")
	return out
}
