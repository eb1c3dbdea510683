# Pulls each model among the arguments that this pod lacks. One that it has keeps its digest, and needs no network.
set -eu
ollama serve &
server=$!
trap 'kill $server' EXIT
until ollama list >/dev/null 2>&1; do
    kill -0 $server
    sleep 1
done
for model in "$@"; do
    ollama show "$model" >/dev/null 2>&1 || ollama pull "$model"
done
