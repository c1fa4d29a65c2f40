version: "2"
run:
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, modernize, nolintlint, unconvert, usestdlibvars]
  settings:
    depguard:
      rules:
        processes:
          files: ["$all", "!$test", "!**/sandbox/**", "!**/internal/testenv/**", "!**/internal/release/**"]
          deny:
            - pkg: os/exec
              desc: only the sandbox starts processes
        tools:
          files: ["$all", "!$test", "!**/agent/gate/**", "!**/agent/tools/**"]
          deny:
            - pkg: github.com/belay-agent/belay/agent/tools
              desc: tools run only behind the gate
    modernize:
      disable: [stringsbuilder] # += is plainer for the few short strings that it finds
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
