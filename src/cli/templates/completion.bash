# Completions of gpuio for bash, from `gpuio generate bash`.

# Prints the words that may stand at a place, or @KIND. A flag that takes no value has no entry.
_gpuio_table() {
    case $1 in
@TABLES@
    esac
}

_gpuio_offer() {
    local table=$1 typed=$2 listed
    case $table in
    @none) ;;
    @path | @program) compopt -o default ;;
    @folder) compopt -o dirnames ;;
    @job)
        compopt -o default -o filenames
        mapfile -t COMPREPLY < <(compgen -f -W "$(_gpuio_table jobs)" -- "$typed")
        ;;
    *)
        listed=${typed%"${typed##*,}"}
        mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$table" -- "${typed##*,}")
        ;;
    esac
}

_gpuio() {
    local typed=$2 flag=$3 command=${COMP_WORDS[1]} value operand i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _gpuio_offer "$(_gpuio_table commands) --help --version" "$typed"
        return
    fi
    operand=$(_gpuio_table "$command operand")
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        if [[ $operand == @program ]] && ((i + 1 == COMP_CWORD)); then
            compopt -o filenames
            mapfile -t COMPREPLY < <(compgen -c -- "$typed")
        else
            _gpuio_offer "$operand" "$typed"
        fi
        return
    done
    # bash makes three words of --rw=read.
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $flag != -* ]] || value=$(_gpuio_table "$command $flag")
    if [[ $typed == -* ]]; then
        _gpuio_offer "$(_gpuio_table "$command flags")" "$typed"
    else
        _gpuio_offer "${value:-$operand}" "$typed"
    fi
}

complete -F _gpuio gpuio gpuio-mpi
