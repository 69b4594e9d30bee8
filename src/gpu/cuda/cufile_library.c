#include "gpu/cuda/cufile_library.h"

#include "base/alloc.h"
#include "gpu/cufile_settings.h"
#include "gpu/gds.h"

#include <string.h>

struct cufile_functions cufile;

const char *gds_error_text(int64_t code)
{
    return code > CUFILEOP_BASE_ERR && code < 2 * CUFILEOP_BASE_ERR
               ? cufileop_status_error((CUfileOpError)code)
               : NULL;
}

bool cufile_check(CUfileError_t result, const char *operation, struct error *error)
{
    if (result.err == CU_FILE_SUCCESS)
        return true;
    if (result.err == CU_FILE_CUDA_DRIVER_ERROR && !cuda_check(result.cu_err, operation, error))
        return false;
    return fail(error, STATUS_FAILED, "%s: %s (cuFile error %d)", operation,
                cufileop_status_error(result.err), result.err);
}

bool cufile_load(struct error *error)
{
#define SYMBOL(name) LIBRARY_SYMBOL(cufile, name)
    const struct library_symbol symbols[] = {CUFILE_FUNCTIONS(SYMBOL)};
    cufile.library = library_load("libcufile.so.0", symbols, COUNT_OF(symbols), error);
    if (!cufile.library) {
        return error_add_remedy(
            error, "install libcufile 1.7 or later, or add its folder to LD_LIBRARY_PATH");
    }
    CUfileError_t (*get_version)(int *) = NULL;
    cufile.version = 1070; /* the last without the call */
    if (library_find(cufile.library, (struct library_symbol){"cuFileGetVersion", &get_version}))
        get_version(&cufile.version);
    return true;
}

char *gds_settings(void)
{
    CUfileError_t (*get_number)(int, size_t *) = NULL;
    CUfileError_t (*get_boolean)(int, bool *) = NULL;
    library_find(cufile.library, (struct library_symbol){"cuFileGetParameterSizeT", &get_number});
    library_find(cufile.library, (struct library_symbol){"cuFileGetParameterBool", &get_boolean});
    json_t *settings = json_object();
    for (const struct cufile_key *key = cufile_keys; key < cufile_keys + cufile_key_count; key++) {
        size_t number = 0;
        bool truth = false;
        if (key->parameter == CUFILE_NO_PARAMETER || !get_number || !get_boolean)
            continue;
        if (key->type == CUFILE_NUMBER &&
            get_number(key->parameter, &number).err == CU_FILE_SUCCESS)
            json_object_set_new(settings, key->name,
                                number > INT64_MAX ? json_null() : json_count(number));
        if (key->type == CUFILE_BOOLEAN &&
            get_boolean(key->parameter, &truth).err == CU_FILE_SUCCESS)
            json_object_set_new(settings, key->name, json_boolean(truth));
    }
    char *text = json_dumps(settings, JSON_COMPACT);
    json_decref(settings);
    return text;
}

void gds_stop(void)
{
    cufile.cuFileDriverClose();
}
