/* The mock's driver table, which the plugin and its broken variants share. */
#ifndef MOCK_TABLE_H
#define MOCK_TABLE_H

#include <keel/driver.h>

const keel_driver *mock_table(const keel_services *keel);

#endif
