# shellcheck shell=sh
# Two nights of a simulated device, whose second driver changes the bits of two cases.

widen() {
    printf -- '---\nname: %s\ncompare: %s\nop: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f32, bits: [%s]}}\n' "$@"
}

# night NAME DRIVER BITS
night() {
    { widen near '{ulp: 2}' "$3" && widen plain bits "$3"; } >device.yaml
    conform eval device.yaml --out d
    for folder in d/*; do
        mv "$folder/expected.safetensors" "$folder/outputs.safetensors"
        rm "$folder/case.json"
        echo "{\"device\": \"simulated\", \"driver\": \"$2\", \"kind\": \"software\"}" >"$folder/runner.json"
    done
    conform run suite.yaml --runner dir:d --out "$1" || [ $? = 1 ]
}

{ widen near '{ulp: 2}' 0x3f800000 && widen plain bits 0x3f800000; } >suite.yaml
night monday 1.0 0x3f800000
night tuesday 2.0 0x3f800001
