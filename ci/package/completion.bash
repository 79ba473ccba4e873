# Bash completion for ntsim. The commands and options come from its own help.
_ntsim() {
    local word=${COMP_WORDS[COMP_CWORD]} choices=''
    local -a command=("${COMP_WORDS[1]}")

    if [[ ${COMP_WORDS[1]} == vm && ${COMP_WORDS[2]:-} == test ]]; then
        command+=(test)
    fi
    if ((COMP_CWORD == 1)); then
        choices=$("$1" --help | awk '/^  [a-z]/ { print $1 }')
    elif [[ $word == -* ]]; then
        choices=$("$1" "${command[@]}" --help 2>/dev/null | grep -oE '^ +(-., )?--[a-z-]+' | grep -oE -- '--.*')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _ntsim ntsim
