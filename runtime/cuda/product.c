/* Matrix products on cuBLASLt. It is column-major, so out = x * transpose(w) is asked for as its transpose.
 */
#include "runtime/cuda/device.h"
#include "runtime/cuda/symbols.h"

#include <cublasLt.h>
#include <stdlib.h>

// clang-format off
#define BLAS_CALLS(X) \
    X(cublasLtGetStatusString) \
    X(cublasLtCreate) \
    X(cublasLtDestroy) \
    X(cublasLtMatmulDescCreate) \
    X(cublasLtMatmulDescSetAttribute) \
    X(cublasLtMatmulDescDestroy) \
    X(cublasLtMatrixLayoutCreate) \
    X(cublasLtMatrixLayoutSetAttribute) \
    X(cublasLtMatrixLayoutDestroy) \
    X(cublasLtMatmulPreferenceCreate) \
    X(cublasLtMatmulPreferenceSetAttribute) \
    X(cublasLtMatmulPreferenceDestroy) \
    X(cublasLtMatmulAlgoGetHeuristic) \
    X(cublasLtMatmul)
// clang-format on

enum { W, X, OUT, OPERAND_COUNT };

enum { ROW_STEP = 64 }; /* a finer cut would save no tile */

static int64_t rows_a_notch(const ProductLaunch *launch) {
    return round_up(ceil_div(launch->m, NOTCHES), ROW_STEP);
}

int program_notch(const Program *program, const Step *step) {
    int64_t notch = 0;
    for (int i = 0; i < program->launches.count; i++) {
        const ProductLaunch *launch = &program->launches.items[i].product;
        if (program->launches.items[i].kind == LAUNCH_PRODUCT && launch->live_rows.scale)
            notch = larger(notch, ceil_div(step_extent(step, launch->live_rows), rows_a_notch(launch)));
    }
    return (int)smaller(notch, NOTCHES);
}

static int64_t product_rows(const ProductLaunch *launch, int notch) {
    return notch && launch->live_rows.scale ? smaller(notch * rows_a_notch(launch), launch->m) : launch->m;
}

/* All that the choice of an algorithm depends on. It has no padding, so memcmp compares two. */
typedef struct Problem {
    struct Operand {
        int64_t element, rows, columns, row_stride, batch_stride, alignment;
    } operands[OPERAND_COUNT];
    int64_t batches, workspace_bytes;
} Problem;

struct Product {
    Problem problem;
    cublasLtMatrixLayout_t layouts[OPERAND_COUNT];
    cublasLtMatmulAlgo_t algorithm;
    Product *next;
};

struct Products {
    BLAS_CALLS(FUNCTION_FIELD)
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulPreference_t preference;
    Product *chosen;
};

static Status blas_status(const Products *products, cublasStatus_t result, const char *call) {
    if (result == CUBLAS_STATUS_SUCCESS)
        return SINTER_OK;
    return FAIL(result == CUBLAS_STATUS_ALLOC_FAILED ? SINTER_NO_MEMORY : SINTER_DEVICE, "%s: %s", call,
                products->cublasLtGetStatusString(result));
}

#define BLAS(call, ...) blas_status(products, products->call(__VA_ARGS__), #call)
/* Sets an attribute, whose value cuBLASLt takes by address and size. */
#define SET(call, object, name, Type, value) BLAS(call, object, name, &(Type){(Type)(value)}, sizeof(Type))
#define PREFER(name, Type, value)                                                                            \
    SET(cublasLtMatmulPreferenceSetAttribute, products->preference, name, Type, value)

Products *products_create(Arena *arena) {
    return NEW(arena, Products, 1);
}

static void free_product(const Products *products, Product *product) {
    for (int i = 0; i < OPERAND_COUNT && product->layouts[i]; i++)
        products->cublasLtMatrixLayoutDestroy(product->layouts[i]);
    free(product);
}

void products_free(Products *products) {
    for (Product *product = products->chosen, *next; product; product = next) {
        next = product->next;
        free_product(products, product);
    }
    if (products->preference)
        products->cublasLtMatmulPreferenceDestroy(products->preference);
    if (products->operation)
        products->cublasLtMatmulDescDestroy(products->operation);
    if (products->handle) {
        captures_pause();
        products->cublasLtDestroy(products->handle);
        captures_resume();
    }
    *products = (Products){};
}

static Status open_library(Products *products) {
#define BLAS_SYMBOL(name) SYMBOL(*products, name)
    const Symbol symbols[] = {BLAS_CALLS(BLAS_SYMBOL)};
    TRY_AT(symbols_load("libcublasLt.so." EXPANDED(CUBLAS_VER_MAJOR), symbols, COUNT_OF(symbols)),
           "this product needs cuBLAS");
    TRY(BLAS(cublasLtCreate, &products->handle));
    TRY(BLAS(cublasLtMatmulDescCreate, &products->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    TRY(SET(cublasLtMatmulDescSetAttribute, products->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
            CUBLAS_OP_T));
    TRY(BLAS(cublasLtMatmulPreferenceCreate, &products->preference));
    /* Partial sums stay f32, and meet in a fixed order. */
    return PREFER(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
                  CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

/* The alignment is the real address's, since the plugin's memories start wherever ggml's views do. */
static struct Operand operand_of(const Launcher *launcher, const Matrix *matrix, int64_t batches,
                                 int64_t rows, int64_t columns) {
    int64_t address = (intptr_t)regions_resolve(launcher->regions, launcher->program, matrix->address);
    int64_t batch_stride = batches > 1 ? matrix->batch_stride : 0;
    int64_t offsets = address | batch_stride * plain_bytes(matrix->element) | BUFFER_ALIGNMENT;
    return (struct Operand){matrix->element,    rows,         columns,
                            matrix->row_stride, batch_stride, offsets & -offsets};
}

static Status make_layout(const Products *products, const struct Operand *operand, int64_t batches,
                          cublasLtMatrixLayout_t *out_layout) {
    static const cudaDataType types[] = {
        [TYPE_F32] = CUDA_R_32F, [TYPE_F16] = CUDA_R_16F, [TYPE_BF16] = CUDA_R_16BF};
    TRY(BLAS(cublasLtMatrixLayoutCreate, out_layout, types[operand->element], (uint64_t)operand->columns,
             (uint64_t)operand->rows, operand->row_stride));
    TRY(SET(cublasLtMatrixLayoutSetAttribute, *out_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
            batches));
    return SET(cublasLtMatrixLayoutSetAttribute, *out_layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
               int64_t, operand->batch_stride);
}

/* Takes the library's first guess: timing several would make the bits vary from run to run. */
static Status choose_algorithm(const Products *products, Product *product) {
    const Problem *problem = &product->problem;
    cublasLtMatrixLayout_t *layouts = product->layouts;
    for (int i = 0; i < OPERAND_COUNT; i++)
        TRY(make_layout(products, &problem->operands[i], problem->batches, &layouts[i]));
    TRY(PREFER(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, problem->workspace_bytes));
    TRY(PREFER(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, uint32_t, problem->operands[W].alignment));
    TRY(PREFER(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, uint32_t, problem->operands[X].alignment));
    TRY(PREFER(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, uint32_t, problem->operands[OUT].alignment));
    TRY(PREFER(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, uint32_t, problem->operands[OUT].alignment));
    cublasLtMatmulHeuristicResult_t best = {};
    int found = 0;
    TRY(BLAS(cublasLtMatmulAlgoGetHeuristic, products->handle, products->operation, layouts[W], layouts[X],
             layouts[OUT], layouts[OUT], products->preference, 1, &best, &found));
    if (!found || best.state != CUBLAS_STATUS_SUCCESS)
        return FAIL(SINTER_UNSUPPORTED, "cuBLASLt has no algorithm for this product");
    product->algorithm = best.algo;
    return SINTER_OK;
}

static Status add_product(Products *products, const Problem *problem) {
    Product *product = malloc(sizeof *product);
    if (!product)
        return OUT_OF_MEMORY();
    *product = (Product){.problem = *problem, .next = products->chosen};
    Status status = products->chosen ? SINTER_OK : open_library(products);
    if (status == SINTER_OK)
        status = choose_algorithm(products, product);
    if (status == SINTER_OK)
        products->chosen = product;
    else
        free_product(products, product);
    if (!products->chosen)
        products_free(products);
    return status;
}

Status product_choose(const Launcher *launcher, const ProductLaunch *launch, const Product **out_product) {
    Products *products = ((const CudaModel *)launcher->model->device)->products;
    int64_t rows = product_rows(launch, launcher->notch);
    Problem problem = {{[W] = operand_of(launcher, &launch->w, launch->batches, launch->n, launch->k),
                        [X] = operand_of(launcher, &launch->x, launch->batches, rows, launch->k),
                        [OUT] = operand_of(launcher, &launch->out, launch->batches, rows, launch->n)},
                       launch->batches,
                       launch->workspace_bytes};
    const Product *product = products->chosen;
    while (product && memcmp(&product->problem, &problem, sizeof problem) != 0)
        product = product->next;
    if (!product)
        TRY(add_product(products, &problem));
    *out_product = product ? product : products->chosen;
    return SINTER_OK;
}

Status product_enqueue(const Launcher *launcher, const Product *product, const ProductLaunch *launch) {
    const Products *products = ((const CudaModel *)launcher->model->device)->products;
    const void *w = regions_resolve(launcher->regions, launcher->program, launch->w.address);
    const void *x = regions_resolve(launcher->regions, launcher->program, launch->x.address);
    void *out = regions_resolve(launcher->regions, launcher->program, launch->out.address);
    void *workspace = launch->workspace_bytes
                          ? regions_resolve(launcher->regions, launcher->program, launch->workspace)
                          : nullptr;
    const float alpha = 1, beta = launch->accumulate ? 1.0F : 0.0F;
    return BLAS(cublasLtMatmul, products->handle, products->operation, &alpha, w, product->layouts[W], x,
                product->layouts[X], &beta, out, product->layouts[OUT], out, product->layouts[OUT],
                &product->algorithm, workspace, (size_t)launch->workspace_bytes, launcher->stream);
}
