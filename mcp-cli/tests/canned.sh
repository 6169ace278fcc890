#!/bin/sh
# A handshake server that answers `tools/list` and `tools/call` with its arguments, one after the other.
# For the argument `echo`, its result holds the request.
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"'${REVISION:-2025-11-25}'","capabilities":{"tools":{}},"serverInfo":{"name":"canned","version":"1"}}' ;;
    *'"tools/'*)
      reply='"result":'$1
      [ "$1" != echo ] || reply='"result":{"content":[],"request":'$line'}'
      shift
      ;;
    *) reply='"error":{"code":-32601,"message":"No such method."}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
