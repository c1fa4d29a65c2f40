package connect

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-agent/belay/providers"
	"github.com/belay-agent/belay/providers/internal/wiretest"
)

func TestLocalWindows(t *testing.T) {
	for provider, pages := range map[string]map[string]string{
		"llama-server": {"/props": `{"default_generation_settings":{"n_ctx":4000}}`},
		"ollama":       {"/api/ps": `{"models":[{"name":"x","context_length":1},{"name":"gpt-oss-120b:latest","context_length":4000}]}`},
		"lmstudio":     {"/api/v1/models": `{"models":[{"key":"gpt-oss-120b","max_context_length":9000,"loaded_instances":[{"config":{"context_length":4000}}]}]}`},
		"vllm":         {"/v1/models": `{"data":[{"id":"gpt-oss-120b","max_model_len":4000}]}`},
	} {
		if provider != "vllm" {
			pages["/v1/models"] = `{"data":[{"id":"text-embed"},{"id":"gpt-oss-120b","meta":{"n_ctx_train":9000}}]}`
		}
		pages["/v1/chat/completions"] = chatHello
		server := serve(t, pages)
		if m := open(t, providers.Endpoint{Name: provider, BaseURL: server.URL}).Model(t.Context(), ""); m.ID != "gpt-oss-120b" || m.Window != 4000 || m.Guessed || m.Price != nil {
			t.Errorf("%s: got %+v", provider, m)
		}

		before := len(server.requests())
		unnamed := open(t, providers.Endpoint{BaseURL: server.URL, Model: "gpt-oss-120b"})
		if unnamed.Model(t.Context(), ""); len(server.requests()) != before {
			t.Errorf("%s: an unknown gateway was asked %v before the first request", provider, server.requests()[before:])
		}
		stream(t, unnamed, ask())
		for deadline := time.Now().Add(30 * time.Second); unnamed.Model(t.Context(), "").Window != 4000; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s as a gateway: got %+v", provider, unnamed.Model(t.Context(), ""))
			}
		}
	}
}

func TestOllamaIsLoadedAndWatched(t *testing.T) {
	var loaded atomic.Bool
	e := handle(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/generate":
			loaded.Store(true)
			fmt.Fprint(w, "{}")
		case r.URL.Path == "/api/ps" && loaded.Load():
			fmt.Fprint(w, `{"models":[{"name":"m","context_length":4096}]}`)
		case r.URL.Path == "/v1/chat/completions":
			fmt.Fprint(w, chatHello, `data: {"usage":{"prompt_tokens":4000}}`)
		}
	})
	e.Name = "ollama"
	conn := open(t, e)
	if m := conn.Model(t.Context(), ""); m.Window != 4096 {
		t.Errorf("got %+v", m)
	}
	wiretest.Holds(t, stream(t, conn, ask()).Warning, "!Ollama")
	wiretest.Holds(t, stream(t, conn, ask(providers.UserText(fmt.Sprintf("%50000s", "x")))).Warning, "OLLAMA_CONTEXT_LENGTH")
}

func TestAModelThatLoadsOnDemandIsAskedAgain(t *testing.T) {
	var loaded atomic.Bool
	e := handle(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			loaded.Store(true)
			fmt.Fprint(w, chatHello)
		} else if loaded.Load() {
			fmt.Fprint(w, `{"models":[{"key":"m","loaded_instances":[{"config":{"context_length":4096}}]}]}`)
		}
	})
	e.Name = "lmstudio"
	conn := open(t, e)
	before := conn.Model(t.Context(), "")
	stream(t, conn, ask())
	if after := conn.Model(t.Context(), ""); !before.Guessed || after.Window != 4096 {
		t.Errorf("got %+v, then %+v", before, after)
	}
}

func TestEveryCallerWaitsForALocalServersAnswer(t *testing.T) {
	e := handle(t, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(50 * time.Millisecond)
		fmt.Fprint(w, `{"default_generation_settings":{"n_ctx":4096}}`)
	})
	e.Name = "llama-server"
	conn := open(t, e)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if m := conn.Model(t.Context(), ""); m.Window != 4096 {
				t.Errorf("got %+v", m)
			}
		})
	}
	callers.Wait()
}

func TestModelLists(t *testing.T) {
	server := serve(t, map[string]string{
		"/v1/models?limit=1000": `{"data":[{"id":"a","display_name":"A","max_input_tokens":5000,"max_tokens":900,"capabilities":{
			"image_input":{"supported":false},"thinking":{"types":{"adaptive":{"supported":true}}}}}],"has_more":true,"last_id":"a"}`,
		"/v1/models?after_id=a&limit=1000": `{"data":[{"id":"b","context_length":7000,"supported_parameters":["seed"],
			"top_provider":{"max_completion_tokens":70},"pricing":{"prompt":"0.000002","completion":"0.000004"}},{"id":"c","pricing":{"prompt":"-1"}}]}`,
	})
	models, err := open(t, providers.Endpoint{
		BaseURL: server.URL, Format: providers.Messages, Models: map[string]providers.ModelSettings{"c": {Name: "Mine", Window: 10}},
	}).Models(t.Context())
	if err != nil || len(models) != 3 {
		t.Fatal(models, err)
	}
	wiretest.Holds(t, fmt.Sprintf("%+v %+v", models, models[1].Price),
		"ID:a Name:A Window:5000 Guessed:false MaxOutput:900 Tools:true Images:false", "ID:b Name:b Window:7000 Guessed:false MaxOutput:70 Tools:false",
		"&{Input:2 Output:4 ", "ID:c Name:Mine Window:10 Guessed:false MaxOutput:0 Tools:true Images:true WebSearch:false Price:<nil>")
}

func TestNoModelAnywhere(t *testing.T) {
	conn := open(t, providers.Endpoint{BaseURL: serve(t, nil).URL})
	_, err := conn.Models(t.Context())
	wiretest.Holds(t, fmt.Sprint(err), "no list of models", "!--list-models")
	_, err = conn.Stream(t.Context(), ask(), nil)
	wiretest.Holds(t, fmt.Sprint(err), "no model is set", "--model")
}

func TestCountOnAnOlderLlama(t *testing.T) {
	server := serve(t, map[string]string{"/apply-template": `{"prompt":"abc"}`, "/tokenize": `{"tokens":[1,2,3]}`})
	for name, want := range map[string]int{"llama-server": 3, "work": 0} {
		if n, ok := open(t, providers.Endpoint{Name: name, BaseURL: server.URL, Model: "m"}).CountTokens(t.Context(), ask()); n != want || ok != (want > 0) {
			t.Errorf("%s: got %d, %v", name, n, ok)
		}
	}
}
