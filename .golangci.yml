version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
    - gochecknoinits
    - intrange
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - wastedassign
  settings:
    errcheck:
      # A report that cannot be written has nowhere else to go.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^lua\.(LTable\.(Raw[GS]et(Int|H)?|RawGetString|Append|Insert|Remove|Len|MaxN|Next|ForEach)|LState\.(P?Call|CallByParam|[GS]et(Field|Table|Metatable|MetaField)|Raw[GS]et.*|Check.*|Opt.*|RaiseError|ArgError))$
          msg: gopher-lua knows neither gtr's integers nor its frames; use package vm
        - pattern: ^ebpf\.Map\.(Lookup.*|Put|Update|Delete|Batch.*|Iterate)$
          msg: a preempted call on a map's entries blinds every tracer on its CPU; use kernel.Map
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - path: ^runtime/lua/vm/
        linters: [forbidigo]
      - path: ^runtime/linux/kernel/map\.go$|^internal/|test/|_test\.go$
        text: use kernel\.Map

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
