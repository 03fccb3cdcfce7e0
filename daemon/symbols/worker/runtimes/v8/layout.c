#include "daemon/symbols/worker/runtimes/v8/layout.h"

#include <string.h>

#include "common/array.h"

#define SMI_SHIFT_UNCOMPRESSED 31

/* clang-format off */
static const struct v8_version versions[] = {
    /*        function    instructions and their tables   indices */
    {10, 2,   16, 32, false,   128, 0, 40, 16, 24, false,   2, 6, 7}, /* Node.js 18 */
    {11, 3,   16, 32, false,    16, 8, 56, 16, 24, false,   2, 6, 7}, /* 20 */
    {12, 4,   16, 32, false,    32, 8, 52,  8, 16, false,   2, 6, 7}, /* 22 */
    {13, 6,   24, 40, true,     32, 8, 56,  8, 16, false,   3, 7, 8}, /* 24 */
    {14, 1,   24, 40, true,     32, 8, 56,  8, 16, true,    3, 7, 8}, /* 25 */
    {14, 6,   24, 40, true,     32, 8, 56,  8, 16, true,    3, 7, 8}, /* 26 */
};
/* clang-format on */

/* The value of an exported int, or -1. */
static int32_t constant(const struct elf_file *file, const char *name) {
    GElf_Sym symbol;
    int32_t value = -1;

    const uint8_t *bytes = elf_file_find_symbol(file, SHT_DYNSYM, name, &symbol)
                               ? elf_file_at_address(file, symbol.st_value, sizeof(value))
                               : NULL;
    if (bytes)
        memcpy(&value, bytes, sizeof(value));
    return value;
}

/* The field after it has to be within a byte's reach too. */
static bool is_offset(int32_t value) {
    return value > 0 && value <= UINT8_MAX - 8;
}

bool v8_layout_detect(const struct elf_file *file, struct v8_layout *ret) {
    const int32_t shared_type =
        constant(file, "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
    if (shared_type < 0)
        return false;

    const int32_t major = constant(file, "_ZN2v88internal7Version6major_E");
    const int32_t minor = constant(file, "_ZN2v88internal7Version6minor_E");
    const struct v8_version *version = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor)
            version = &versions[i];

    const int32_t stream_type =
        constant(file, "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE");
    const int32_t header_type =
        stream_type >= 0 ? stream_type : constant(file, "v8dbg_type_Code__CODE_TYPE");
    const int32_t scope_type = constant(file, "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE");
    const int32_t script_type = constant(file, "v8dbg_type_Script__SCRIPT_TYPE");
    const int32_t shared = constant(file, "v8dbg_class_JSFunction__shared__SharedFunctionInfo");
    const int32_t flags = constant(file, "v8dbg_class_SharedFunctionInfo__flags__int");
    const int32_t line_ends = constant(file, "v8dbg_class_Script__line_ends__Object");

    *ret = (struct v8_layout){0};
    if (!version || constant(file, "v8dbg_SmiShiftSize") != SMI_SHIFT_UNCOMPRESSED ||
        header_type < 0 || scope_type < 0 || script_type < 0 || !is_offset(shared) ||
        flags <= version->shared_script || flags % 4 != 0 || flags + 8 > V8_SHARED_BYTES_MAX ||
        !is_offset(line_ends))
        return true;

    *ret = (struct v8_layout){
        .version = version,
        .header_type = (uint16_t)header_type,
        .scope_type = (uint16_t)scope_type,
        .script_type = (uint16_t)script_type,
    };
    /* The two ids are not described, but each follows a field that is. */
    ret->process = (struct v8_process){
        .shared_type = (uint16_t)shared_type,
        .closure_shared = (uint8_t)shared,
        .shared_name = version->shared_name,
        .shared_script = version->shared_script,
        .shared_literal_id = (uint8_t)(flags + 4),
        .script_id = (uint8_t)(line_ends + 8),
        .scope_variables = v8_scope_variables(version),
    };
    return true;
}
