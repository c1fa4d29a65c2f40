// Package wire holds what the wire formats share: mending a transcript, reading server-sent events,
// building a reply and making sense of errors.
package wire

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-agent/belay/providers"
)

// Codec is one wire format.
type Codec interface {
	// Path is what follows the versioned base URL.
	Path() string
	// Open encodes req, all but its messages, and stops inside the array that will hold them.
	Open(req providers.Request, to Target) []byte
	// Append adds a turn's items to body, each followed by a comma.
	Append(body []byte, turn Turn, to Target) []byte
	// Decode reads one reply into b.
	Decode(events *Events, b *Builder) error
	// DecodeWhole reads into b a reply that came as one JSON object. If data is no reply, b.Stop stays empty.
	DecodeWhole(data []byte, b *Builder) error
}

// Target is the model that a request is encoded for.
type Target struct {
	providers.Model
	Traits
	// Origin marks the messages that this model wrote at this endpoint.
	Origin string
	// Vendor is the preset whose quirks apply, if any.
	Vendor string
}

// Traits is how a model differs from others in what it accepts.
type Traits struct {
	// ThinkOn and ThinkOff are the values of thinking.type that switch reasoning; empty sends none.
	ThinkOn, ThinkOff string
	// Efforts lists the reasoning efforts that the model takes, lowest first. Empty is unknown.
	Efforts string
	// NoEffort means that any effort is refused.
	NoEffort bool
	// Reasons means that the model takes OpenAI's reasoning options.
	Reasons bool
	// EchoReasoning means that each assistant message must carry reasoning_content.
	EchoReasoning bool
	// CompletionTokens means that the cap is called max_completion_tokens.
	CompletionTokens bool
}

// EffortFor is the reasoning effort to send: the lowest that the model takes when thinking is off,
// and otherwise the nearest to the one that was set.
func (t Target) EffortFor(noThinking bool) string {
	taken := strings.Fields(t.Efforts)
	scale := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	wanted := slices.Index(scale, t.Effort)
	switch {
	case t.NoEffort:
		return ""
	case noThinking && len(taken) > 0:
		return taken[0]
	case wanted < 0 || len(taken) == 0:
		return t.Effort
	}
	nearest := taken[0]
	for _, effort := range taken {
		if slices.Index(scale, effort) <= wanted {
			nearest = effort
		}
	}
	return nearest
}

// DataURL is an image in the form that the OpenAI formats take.
func DataURL(image providers.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

// ResultText is a result for the formats that have no error flag.
func ResultText(r *providers.ToolResult) string {
	if r.IsError && !strings.HasPrefix(r.Text, "Error") {
		return "Error: " + r.Text
	}
	return r.Text
}

// Blank reports whether text holds nothing but white space.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// ToolName is name in a form that every server takes.
func ToolName(name string) string {
	const longest = 64
	if safe(name, longest) {
		return name
	}
	suffix := "_" + digest(name)
	clean := strings.Map(func(r rune) rune {
		if safeRune(r) {
			return r
		}
		return '_'
	}, name)
	return clean[:min(len(clean), longest-len(suffix))] + suffix
}

func safe(name string, longest int) bool {
	return name != "" && len(name) <= longest && !strings.ContainsFunc(name, func(r rune) bool { return !safeRune(r) })
}

func safeRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

// digest is nine letters and digits, the one shape of call id that even Mistral takes.
func digest(text string) string {
	h := fnv.New64a()
	h.Write([]byte(text))
	digits := strconv.FormatUint(h.Sum64()|1<<63, 36)
	return digits[len(digits)-9:]
}

// Schema is a tool's schema with a plain object at its root, which is all that servers take there.
func Schema(schema jsontext.Value) jsontext.Value {
	var root map[string]jsontext.Value
	if Unmarshal(schema, &root) != nil || root == nil {
		root = map[string]jsontext.Value{}
	}
	unions := []string{"oneOf", "anyOf", "allOf"}
	isUnion := slices.ContainsFunc(unions, func(key string) bool { return root[key] != nil })
	if string(root["type"]) == `"object"` && isObject(root["properties"]) && !isUnion {
		return schema
	}
	// The union's properties are all offered, and the tool itself checks how they combine.
	properties := map[string]jsontext.Value{}
	for _, key := range unions {
		var branches []struct{ Properties jsontext.Value }
		_ = Unmarshal(root[key], &branches)
		for _, branch := range branches {
			_ = Unmarshal(branch.Properties, &properties)
		}
		delete(root, key)
	}
	_ = Unmarshal(root["properties"], &properties)
	root["type"], root["properties"] = jsontext.Value(`"object"`), jsontext.Value("{}")
	if properties != nil {
		root["properties"] = Marshal(properties)
	}
	return Marshal(root)
}

// Estimate is a rough count of the tokens in a system prompt and messages.
func Estimate(system string, messages ...providers.Message) int {
	const bytesPerToken, imageBytes = 4, 6000
	size := len(system)
	for _, m := range messages {
		for _, b := range m.Blocks {
			size += len(b.Text)
			switch {
			case b.Call != nil:
				size += len(b.Call.Name) + len(b.Call.Input)
			case b.Result != nil:
				size += len(b.Result.Text) + imageBytes*len(b.Result.Images)
			case b.Image != nil:
				size += imageBytes
			}
		}
	}
	return (size + bytesPerToken - 1) / bytesPerToken
}
