package connect

import (
	"cmp"
	"strings"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wire"
)

// facts is all that is known about a model.
type facts struct {
	wire.Target
	long surcharge
}

// surcharge multiplies the rates of a request whose prompt is above a size.
type surcharge struct {
	above         int
	input, output float64
}

// cost is in dollars.
func (f facts) cost(u providers.Usage, searches int) float64 {
	const perSearch = 0.01
	p := f.Price
	input := float64(u.Input)*p.Input + float64(u.CacheRead)*cmp.Or(p.CacheRead, p.Input) + float64(u.CacheWrite)*cmp.Or(p.CacheWrite, p.Input)
	output := float64(u.Output) * p.Output
	if f.long.above > 0 && u.Prompt() > f.long.above {
		input, output = input*f.long.input, output*f.long.output
	}
	return (input+output)/1e6 + float64(searches)*perSearch
}

// family is what the models of one maker and generation share.
type family struct {
	window, maxOutput int
	// writeRate is the price of a cache write, as a multiple of the input's.
	writeRate float64
	long      surcharge
	traits    wire.Traits
}

// entry is a model in the catalogue. Prices are list prices, and zero where they aren't known.
type entry struct {
	id, name                 string
	family                   family
	images                   bool
	input, output, cacheRead float64
}

func catalog() []entry {
	const every, fromLow, fromNone = "low medium high xhigh max", "low medium high xhigh", "none low medium high xhigh"
	claude := func(off, efforts string) family {
		return family{1_000_000, 128_000, 1.25, surcharge{}, wire.Traits{ThinkOn: "adaptive", ThinkOff: off, Efforts: efforts}}
	}
	haiku := claude("disabled", every)
	haiku.long = surcharge{100_000, 5, 5}
	oldHaiku := family{200_000, 64_000, 1.25, surcharge{}, wire.Traits{ThinkOn: "enabled", ThinkOff: "disabled", NoEffort: true}}
	// Of a window of 1,050,000 tokens, a prompt may take 922,000.
	gpt := func(efforts string) family {
		return family{922_000, 128_000, 1.25, surcharge{272_000, 2, 1.5}, wire.Traits{Reasons: true, Efforts: efforts}}
	}
	deepseek := family{window: 1_000_000, maxOutput: 384_000, traits: wire.Traits{ThinkOff: "disabled", Efforts: "low high max"}}
	kimi := family{window: 1_048_576, maxOutput: 131_072, traits: wire.Traits{Efforts: "low high max"}}
	glm := family{window: 1_000_000, maxOutput: 131_072, traits: deepseek.traits}
	gemini := family{window: 1_048_576}
	oss := family{window: 131_072, maxOutput: 65_536, traits: wire.Traits{Efforts: "low medium high"}}
	return []entry{
		{"claude-fable-5-2", "Claude Fable 5.2", claude("", every), true, 8, 40, 0.20},
		{"claude-fable-5-1", "Claude Fable 5.1", claude("", every), true, 0, 0, 0},
		{"claude-fable-5", "Claude Fable 5", claude("", every), true, 0, 0, 0},
		{"claude-opus-5-5", "Claude Opus 5.5", claude("", every), true, 4, 20, 0.20},
		{"claude-sonnet-5-5", "Claude Sonnet 5.5", claude("between_tools", every), true, 2, 10, 0.10},
		{"claude-haiku-5-5", "Claude Haiku 5.5", haiku, true, 0.10, 0.50, 0.01},
		{"claude-opus-5", "Claude Opus 5", claude("disabled", every), true, 0, 0, 0},
		{"claude-opus-4-8", "Claude Opus 4.8", claude("disabled", every), true, 0, 0, 0},
		{"claude-opus-4-7", "Claude Opus 4.7", claude("disabled", every), true, 0, 0, 0},
		{"claude-opus-4-6", "Claude Opus 4.6", claude("disabled", "low medium high max"), true, 0, 0, 0},
		{"claude-sonnet-4-6", "Claude Sonnet 4.6", claude("disabled", "low medium high max"), true, 0, 0, 0},
		{"claude-haiku-4-5", "Claude Haiku 4.5", oldHaiku, true, 0, 0, 0},
		{"gpt-6.2-sol", "GPT-6.2 Sol", gpt(fromLow), true, 2, 10, 0.10},
		{"gpt-6.2-astra", "GPT-6.2 Astra", gpt(fromLow), true, 8, 40, 0},
		{"gpt-6.1-sol", "GPT-6.1 Sol", gpt(fromLow), true, 2, 10, 0.10},
		{"gpt-6.1-terra", "GPT-6.1 Terra", gpt(fromLow), true, 1, 5, 0.05},
		{"gpt-6-astra", "GPT-6 Astra", gpt(fromLow), true, 0, 0, 0},
		{"gpt-6-sol", "GPT-6 Sol", gpt(fromNone), true, 0, 0, 0},
		{"gpt-6-luna", "GPT-6 Luna", gpt(fromNone), true, 0.10, 0.50, 0.01},
		{"deepseek-flash", "DeepSeek Flash", deepseek, true, 0.30, 1.20, 0.006},
		{"deepseek-v4-pro", "DeepSeek V4 Pro", deepseek, false, 1.32, 3.96, 0.044},
		{"kimi-k3.1-pro", "Kimi K3.1 Pro", kimi, true, 2, 10, 0.20},
		{"kimi-k3", "Kimi K3", kimi, true, 3, 15, 0.30},
		{"glm-5.3", "GLM 5.3", glm, false, 1.40, 4.40, 0.26},
		{"glm-5.3-flash", "GLM 5.3 Flash", glm, true, 0.15, 0.50, 0.03},
		{"gemini-4-hydrogen", "Gemini 4 Hydrogen", gemini, true, 1.50, 7.50, 0},
		{"gemini-4-carbon", "Gemini 4 Carbon", gemini, true, 4, 20, 0},
		{"gpt-oss-120b", "gpt-oss 120B", oss, false, 0.15, 0.60, 0.075},
	}
}

// guessedWindow is small enough for nearly any hosted model. An overflow error corrects it.
const guessedWindow = 128_000

// lookUp returns the catalogue's facts, or guesses. Gateways write an id with its maker in front, with
// dots for dashes, or with a date behind.
func lookUp(id string) facts {
	dashed := func(id string) string { return strings.ReplaceAll(strings.ToLower(id), ".", "-") }
	name := dashed(id[strings.LastIndexByte(id, '/')+1:])
	for _, e := range catalog() {
		if rest, found := strings.CutPrefix(name, dashed(e.id)); !found || rest != "" && !strings.HasPrefix(rest, "-20") {
			continue
		}
		f := facts{
			ID: id, Name: e.name, Window: e.family.window, MaxOutput: e.family.maxOutput, Tools: true, Images: e.images,
			Traits: e.family.traits, long: e.family.long,
		}
		if e.input > 0 {
			f.Price = &providers.Price{Input: e.input, Output: e.output, CacheRead: e.cacheRead, CacheWrite: e.input * e.family.writeRate}
		}
		return f
	}
	return guess(id)
}

func guess(id string) facts {
	var f facts
	f.Model = providers.Model{ID: id, Name: id, Window: guessedWindow, Guessed: true, Tools: true, Images: true}
	return f
}
