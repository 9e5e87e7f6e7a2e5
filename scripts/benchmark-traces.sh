# shellcheck shell=bash disable=SC2034,SC2154 # the other variables are the benchmark's
# Sourced by the benchmark: the rows of `aleak traces`.

readonly GADGET=programs/isw_multiply/isw_multiply

# Each row: name, traces, most seconds, most MB, core and program. A limit that ends in `x` is a multiple of the first row.
readonly TRACES_ROWS="
traces-ibex      100000  10  256  ibex      $GADGET
traces-cv32e40p  100000  10  256  cv32e40p  $GADGET
traces-cortex-m4 100000  10  256  cortex-m4 ${GADGET}_thumb
traces-x10       1000000 12x 1.2x ibex      $GADGET
"

# The first 500 cycles of three calls, with the proof and all files. It runs once, since its folder must be new.
run_traces_row() {
    local name=$1 count most_seconds most_memory core program summary
    read -r _ count most_seconds most_memory core program < <(grep "^$name " <<<"$TRACES_ROWS")
    if [[ $most_seconds == *x ]]; then
        run_row traces-ibex
        most_seconds=$(calculate "${most_seconds%x} * ${seconds[traces-ibex]}")
        most_memory=$(calculate "${most_memory%x} * ${megabytes[traces-ibex]}")
    fi
    "$ALEAK" cpu build "$core" >/dev/null
    sed 's/^call = .*/&\ncalls = 3/' "$program.aleak.toml" >"$WORK/$name.aleak.toml"
    rm -rf "${WORK:?}/$name"
    measure_once "$name" "$ALEAK" traces --json - --cpu "$core" "$program.elf" --policy "$WORK/$name.aleak.toml" \
        --cycles 0-499 --count "$count" --output "$WORK/$name"
    rm -rf "${WORK:?}/$name"
    ((status == 1 || status == 3)) || fail "$name ended with status $status"

    summary=$(printf '%s traces, %s %.0f s, %s %.0f MB' "$(jq .traces "$WORK/$name.out")" \
        "$(within "${seconds[$name]}" "$most_seconds")" "$most_seconds" \
        "$(within "${megabytes[$name]}" "$most_memory")" "$most_memory")
    [[ $summary != *MISSED* ]] || missed=1
    print_row "$name" "$(jq .samples "$WORK/$name.out")" "$summary"
}
