package llama

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
)

const (
	width, hidden = 32, 64
	alignment     = 32
	// firstByte is the token of the byte 0, which comes after the three special ones.
	firstByte = 3
)

const chatTemplate = `{%- if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}`

// GGUF's codes for the type of a value, and for the kind of a token.
const (
	typeUint32, typeInt32, typeFloat32, typeBool, typeString, typeArray uint32 = 4, 5, 6, 7, 8, 9
	normal, unknown, control, userDefined, rawByte                      int32  = 1, 2, 3, 4, 6
)

// gguf is a model file in the making.
type gguf struct {
	settings, index, weights []byte
	settingCount, tensors    uint64
}

// put appends values in GGUF's encoding.
func put(to []byte, values ...any) []byte {
	for _, value := range values {
		if text, isText := value.(string); isText {
			to = append(put(to, uint64(len(text))), text...)
		} else {
			to, _ = binary.Append(to, binary.LittleEndian, value)
		}
	}
	return to
}

func pad(data []byte) []byte { return append(data, make([]byte, -len(data)&(alignment-1))...) }

func (g *gguf) set(key string, typed ...any) {
	g.settings = put(put(g.settings, key), typed...)
	g.settingCount++
}

// tensor adds 32-bit weights, given by their place.
func (g *gguf) tensor(name string, weight func(row, column int) float32, shape ...uint64) {
	g.index = put(g.index, name+".weight", uint32(len(shape)), shape, uint32(0), uint64(len(g.weights)))
	g.tensors++
	for row := range int(append(shape, 1)[1]) {
		for column := range int(shape[0]) {
			g.weights = put(g.weights, weight(row, column))
		}
	}
	g.weights = pad(g.weights)
}

// tinyModel is a llama of one layer, about 120 KB.
func tinyModel() []byte {
	var g gguf
	g.set("general.architecture", typeString, "llama")
	g.set("llama.context_length", typeUint32, uint32(32768))
	g.set("llama.embedding_length", typeUint32, uint32(width))
	g.set("llama.feed_forward_length", typeUint32, uint32(hidden))
	for _, key := range []string{"llama.block_count", "llama.attention.head_count", "llama.attention.head_count_kv"} {
		g.set(key, typeUint32, uint32(1))
	}
	g.set("llama.attention.layer_norm_rms_epsilon", typeFloat32, float32(1e-5))
	g.addLayers(g.addTokenizer())
	return append(pad(slices.Concat(put([]byte("GGUF"), uint32(3), g.tensors, g.settingCount), g.settings, g.index)), g.weights...)
}

// addTokenizer returns the number of tokens. The last ends a reply.
func (g *gguf) addTokenizer() uint64 {
	tokens, kinds := []any{"<unk>", "<s>", "</s>"}, []int32{unknown, control, control}
	for b := range 256 {
		tokens, kinds = append(tokens, fmt.Sprintf("<0x%02X>", b)), append(kinds, rawByte)
	}
	tokens = append(tokens, "▁", "<tool_call>", "</tool_call>", "<|im_start|>", "<|im_end|>")
	kinds = append(kinds, normal, userDefined, userDefined, control, control)
	size := uint64(len(tokens))
	g.set("tokenizer.ggml.model", typeString, "llama")
	g.set("tokenizer.ggml.tokens", append([]any{typeArray, typeString, size}, tokens...)...)
	g.set("tokenizer.ggml.token_type", typeArray, typeInt32, size, kinds)
	g.set("tokenizer.ggml.scores", typeArray, typeFloat32, size, make([]float32, size))
	g.set("tokenizer.ggml.bos_token_id", typeUint32, uint32(1))
	g.set("tokenizer.ggml.eos_token_id", typeUint32, uint32(size-1))
	g.set("tokenizer.ggml.add_space_prefix", typeBool, false)
	g.set("tokenizer.chat_template", typeString, chatTemplate)
	return size
}

// addLayers sets the first column of every embedding to 1, so that the output's first column is a
// bias: towards lower-case letters, and an end after some twenty of them.
func (g *gguf) addLayers(tokens uint64) {
	random := rand.New(rand.NewPCG(1, 1))
	noise := func(_, _ int) float32 { return float32(random.NormFloat64()) / 50 }
	biased := func(bias func(token int) float32) func(int, int) float32 {
		return func(token, column int) float32 {
			if column == 0 {
				return bias(token)
			}
			return noise(token, column)
		}
	}
	g.tensor("token_embd", biased(func(int) float32 { return 1 }), width, tokens)
	g.tensor("output", biased(func(token int) float32 {
		if letter := token - firstByte; 'a' <= letter && letter <= 'z' || token == int(tokens)-1 {
			return 0
		}
		return -6
	}), width, tokens)
	for _, name := range []string{"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"} {
		g.tensor(name, func(_, _ int) float32 { return 1 }, width)
	}
	for _, name := range []string{"q", "k", "v", "output"} {
		g.tensor("blk.0.attn_"+name, noise, width, width)
	}
	g.tensor("blk.0.ffn_gate", noise, width, hidden)
	g.tensor("blk.0.ffn_up", noise, width, hidden)
	g.tensor("blk.0.ffn_down", noise, hidden, width)
}
