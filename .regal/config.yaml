project:
  roots: [policies]
features:
  remote:
    check-version: false
rules:
  idiomatic:
    directory-package-mismatch:
      exclude-test-suffix: true
      ignore:
        files: ["**/packs/**"] # starters that are copied into a project
    # A comprehension is evaluated once a call. A set rule is evaluated again for each key looked up.
    prefer-set-or-object-rule:
      level: ignore
  imports:
    unresolved-reference:
      except-paths: [data.table, data.table.*] # Go builds it from the rules
  performance:
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]
  style:
    # Functions here are questions about the one call that is being judged.
    external-reference:
      level: ignore
