# Compiles SOURCE with CASE defined, and passes if the first error contains EXPECTED.
list(TRANSFORM INCLUDES PREPEND -I)
execute_process(COMMAND ${COMPILER} -std=c++20 -fsyntax-only -Werror=deprecated-declarations -D${CASE} ${INCLUDES} ${SOURCE}
                ERROR_VARIABLE messages)
string(REGEX MATCH "error:[^\n]*" first_error "${messages}")
string(FIND "${first_error}" "${EXPECTED}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "The first error should say \"${EXPECTED}\":\n${messages}")
endif()
