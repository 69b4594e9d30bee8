#compdef gpuio gpuio-mpi
# Completions of gpuio for zsh, from `gpuio generate zsh`.

# Sets `reply` to a command's arguments, or to the described commands or jobs.
_gpuio_table() {
    case $1 in
@TABLES@
    esac
}

# _arguments puts options for compadd before the choices.
_gpuio_choice() {
    compset -P '*,'
    compadd "$@"
}

_gpuio_job() {
    local -a reply
    local found=1
    _gpuio_table jobs
    _describe -t jobs 'shipped job' reply && found=0
    _files && found=0
    return found
}

_gpuio() {
    local -a reply
    local takes_program dashes=${words[(i)--]}
    if ((CURRENT == 2)); then
        _gpuio_table commands
        [[ $PREFIX != -* ]] || reply=('--help:List the commands' '--version:Show what was built in')
        _describe command reply
        return
    fi
    _gpuio_table "$words[2]"
    if [[ -n $takes_program ]] && ((dashes < CURRENT)); then
        shift $dashes words
        ((CURRENT -= dashes))
        _normal
    else
        shift words
        ((CURRENT--))
        _arguments -S : '--help[Describe the command]' "$reply[@]"
    fi
}

# As a file on fpath this is the body of _gpuio; otherwise it is being sourced.
if [[ $funcstack[1] == _gpuio ]]; then
    _gpuio "$@"
else
    compdef _gpuio gpuio gpuio-mpi
fi
