sinter_pytest(lua)
