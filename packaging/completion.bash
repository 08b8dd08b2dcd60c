# shellcheck shell=bash
# Completion for bash. Commands, options, ops and targets all come from the program itself.

_conform_names() { "$1" list "$2" 2>/dev/null | sed '1d; s/ .*//'; }

_conform() {
    local program=$1 word=$2 previous=$3 command=${COMP_WORDS[1]} choices=
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        choices="--help $("$program" --help | sed -nE '/^Usage:/,/^$/s/^  conform ([-a-z]+).*/\1/p')"
    elif [[ $previous == --target ]]; then
        choices=$(_conform_names "$program" targets)
    elif [[ $word == -* ]]; then
        choices="--help $("$program" "$command" --help 2>/dev/null | sed -nE 's/^  .{4}(--[-a-z]+).*/\1/p')"
    elif [[ $previous == --* ]]; then
        # A value whose choices the help spells out, as in "--format npy|raw".
        choices=$("$program" "$command" --help 2>/dev/null | sed -nE "s/^  .{4}$previous ([a-z|]+) .*/\1/p")
    elif ((COMP_CWORD == 2)); then
        case $command in
        check | explain) choices=$(_conform_names "$program" ops) ;;
        layout) choices=$(_conform_names "$program" intrinsics) ;;
        list) choices=$("$program" list --help | sed -nE '1s/.* list ([a-z|]+).*/\1/p') ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "${choices//|/ }" -- "$word")
}

complete -o default -F _conform conform
